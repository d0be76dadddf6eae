"""What a model imagines under real actions, and how that scores against what really followed."""

from dataclasses import dataclass

import numpy as np
import torch

from worldmodel.core.protocols import Model, Task
from worldmodel.core.transitions import Transitions

SAMPLES = 40
FRAME_SAMPLES = 2
MOST_STARTS = 200
MOST_NUMBERS = 10**7
"""Wide observations get fewer starts, so that the forecasts hold no more numbers than this."""


@dataclass(frozen=True)
class Forecasts:
    """Arrays are (starts, horizon + 1, samples, columns); real ones have one sample.

    The last column is the reward so far. The first start is that of the longest real stretch.
    """

    real: np.ndarray
    imagined: np.ndarray
    over: np.ndarray
    """(starts, horizon + 1, samples): the imagined episode had already ended."""
    blind: np.ndarray
    """Observations drawn at random from the data that the model was fitted to."""
    known: np.ndarray
    """(starts, horizon + 1): the real episode lasted this far."""
    numbers: int
    """How many of the columns are not categories."""
    pooled: bool = False
    """The columns are scored together, as a frame's are: most of them seldom change."""

    def errors(self) -> tuple[np.ndarray, np.ndarray]:
        """For each step ahead, the model's error and that of "nothing changes".

        The error is the continuous ranked probability score, averaged over the columns,
        as a share of the blind guess's. It is 0 for a forecast that is sure and right.
        """
        blind = self._score(self.blind).mean(axis=0)
        model, still = self._score(self.imagined), self._score(self.real[:, :1])
        if self.pooled:
            blind, model, still = (each.sum(-1, keepdims=True) for each in (blind, model, still))
        varied = blind > 0
        if not varied.any():
            return np.zeros(len(model)), np.zeros(len(model))
        model, still = ((each[:, varied] / blind[varied]).mean(1) for each in (model, still))
        return model, still

    def coverage(self, ahead: int, levels: np.ndarray) -> np.ndarray:
        """How often the real value lies in the model's central interval of each level."""
        real, imagined = (
            a[self.known[:, ahead], ahead, :, :-1] for a in (self.real, self.imagined)
        )
        varied = np.ptp(self.blind, axis=(0, 1, 2)) > 0
        below, tied = (imagined < real).sum(axis=1), (imagined == real).sum(axis=1)
        # A calibrated model's ranks are uniform, once each is spread evenly over its ties.
        first, last = (
            rank[:, varied | ~varied.any()].reshape(-1, 1) / (imagined.shape[1] + 1)
            for rank in (below, below + tied + 1)
        )
        inside = np.minimum(last, (1 + levels) / 2) - np.maximum(first, (1 - levels) / 2)
        return (inside.clip(0) / (last - first)).mean(axis=0)

    def _score(self, samples: np.ndarray) -> np.ndarray:
        samples = samples[..., : self.real.shape[-1] - 1]
        missed = self._distance(samples, self.real[..., :-1])
        scores = missed - self._distance(samples, np.roll(samples, 1, axis=2)) / 2
        return scores.mean(axis=0, where=self.known[..., None])[1:]

    def _distance(self, ones: np.ndarray, others: np.ndarray) -> np.ndarray:
        gaps = abs(ones - others)
        gaps[..., self.numbers :] = gaps[..., self.numbers :] > 0  # categories have no order
        return gaps.mean(axis=2)


def forecast(
    model: Model,
    task: Task,
    fitted: Transitions[np.ndarray],
    unseen: Transitions[np.ndarray],
    horizon: int,
) -> Forecasts:
    """Replay stretches of real actions in the model, which sees only each one's first state."""
    history, size, rng = task.history, len(unseen.reward), task.rng("forecasts")
    breaks = np.append(np.flatnonzero(unseen.first), size)
    left = breaks[np.searchsorted(breaks, np.arange(size), "right")] - np.arange(size)
    horizon, width = min(horizon, left.max()), history.observations.width
    frame = history.observations.frame
    samples = FRAME_SAMPLES if frame else SAMPLES
    count = np.clip(MOST_NUMBERS // (horizon * samples * width), 2, MOST_STARTS)
    others = rng.permutation(np.delete(np.arange(size), left.argmax()))
    starts = np.append(left.argmax(), others)[:count]
    rows = (starts[:, None] + np.arange(horizon)).clip(max=size - 1)

    seen = np.concatenate([unseen.state[starts][:, None], unseen.next_state[rows]], axis=1)
    earned = np.pad(unseen.reward[rows].cumsum(axis=1), ((0, 0), (1, 0)))
    real = np.dstack([history.latest(seen), earned])[:, :, None]
    imagined, over = _imagine(model, task, unseen.state[starts], unseen.action[rows], samples)
    guesses = rng.choice(len(fitted.reward), (len(starts), 1, samples))
    blind = history.latest(fitted.next_state[guesses]).astype(float)
    known = np.arange(horizon + 1) <= left[starts, None]
    numbers = 0 if frame and frame.bits else history.observations.numbers
    return Forecasts(real, imagined, over, blind, known, numbers, pooled=bool(frame))


@torch.no_grad()
def _imagine(
    model: Model, task: Task, starts: np.ndarray, actions: np.ndarray, samples: int
) -> list[np.ndarray]:
    generator, states = task.generator("forecasts"), task.tensor(starts.repeat(samples, axis=0))
    earned = torch.zeros_like(states[:, 0], dtype=torch.float64)
    going = torch.ones_like(earned, dtype=torch.bool)
    path = [torch.column_stack([task.history.latest(states), earned])]
    over = [~going]
    for taken in task.tensor(actions.repeat(samples, axis=0)).unbind(1):
        over.append(~going)
        step = model.step(states, taken, generator)
        states = task.history.push(states, taken, step.observation)
        earned, going = earned + going * step.reward, going & ~step.terminated
        path.append(torch.column_stack([step.observation, earned]))
    by_start = (torch.stack(steps, 1).unflatten(0, (-1, samples)) for steps in (path, over))
    return [each.transpose(1, 2).cpu().numpy() for each in by_start]
