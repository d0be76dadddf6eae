"""What a step is worth: its reward, whether it ends the task, and the actions allowed next."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from worldmodel.core.features import spread
from worldmodel.core.networks import MLP, Adam
from worldmodel.core.protocols import Task
from worldmodel.core.transitions import Transitions
from worldmodel.models.kernel import MOST_POINTS, Kernel
from worldmodel.models.lessons import Lesson

ENDING_SHARE = 0.25
"""Endings are rare and decisive, so a batch holds at least this share of them."""


def likely_mask(logits: Tensor) -> Tensor:
    """The likeliest action is always allowed, so that no state is a dead end."""
    return logits >= logits.amax(1, keepdim=True).clamp(max=0)


class RewardRange:
    """The rewards of one kind of step. No prediction leaves their range."""

    persists = ("center", "scale", "low", "high")

    def __init__(self) -> None:
        self.center, self.scale, self.low, self.high = 0.0, 1.0, 0.0, 0.0

    @property
    def varies(self) -> bool:
        return self.low < self.high

    def fit(self, rewards: np.ndarray) -> np.ndarray:
        """Returns them scaled."""
        if len(rewards):
            self.center, self.scale = float(rewards.mean()), float(spread(rewards))
            self.low, self.high = float(rewards.min()), float(rewards.max())
        return self.scaled(rewards)

    def scaled(self, rewards: np.ndarray) -> np.ndarray:
        return ((rewards - self.center) / self.scale).astype(np.float32)

    def unscale(self, scaled: Tensor, below: float = 0, above: float = 0) -> Tensor:
        """They may leave the range that was seen by so many scales."""
        low, high = self.low - below * self.scale, self.high + above * self.scale
        return (scaled * self.scale + self.center).clamp(low, high)


class Outcomes:
    """Steps that go on and steps that end have a reward each, so a crash does not blur the rest.

    `kernel` predicts the first, until the data lets `rewards` do better. `events` predicts the
    ending, its reward, and the mask. All read a whole transition, with the next observation.
    """

    persists = (
        *("kernel", "by_kernel", "rewards", "misfit", "events", "adams"),
        *("going", "ending", "ends", "masked"),
    )

    def __init__(self, task: Task, inputs: int, generator: torch.Generator) -> None:
        self.task, self._generator = task, generator
        layers = [inputs, *[64 if inputs <= 48 else 128] * 2]
        self.rewards = MLP([*layers, 1], generator, smooth=True)
        self.kernel, self.by_kernel = Kernel(task.device), inputs <= 4 * MOST_POINTS
        self.events = MLP([*layers, 2 + task.actions.mask_width], generator, smooth=True)
        self.adams = [Adam(self.rewards.weights), Adam(self.events.weights)]
        self.going, self.ending = RewardRange(), RewardRange()
        self.misfit, self.ends, self.masked = 1.0, False, False

    def fit(
        self, inputs: Tensor, blur: Tensor, data: Transitions[np.ndarray], lesson: Lesson
    ) -> None:
        """`blur` is how far off each input will be when it comes from the model."""
        tensor, ended = self.task.tensor, data.terminated
        going, ending = inputs[tensor(~ended)], inputs[tensor(ended)]
        rewards = tensor(self.going.fit(data.reward[~ended]))
        last_rewards = tensor(self.ending.fit(data.reward[ended]))
        self.ends, self.masked = bool(ended.any()), not data.next_mask.all()
        if self.going.varies:
            self._fit_rewards(going, rewards, lesson)
        if self.ends or self.masked:
            masks = tensor(data.next_mask[~ended]).float()
            self._fit_events(going, masks, ending, last_rewards, blur, lesson)

    def _draw(self, among: Tensor, count: int) -> Tensor:
        return torch.randint(
            max(1, len(among)), (count,), generator=self._generator, device=among.device
        )

    def _fit_rewards(self, inputs: Tensor, rewards: Tensor, lesson: Lesson) -> None:
        if self.by_kernel:
            order = torch.randperm(len(rewards), generator=self._generator, device=rewards.device)
            self.kernel.fit(inputs[order[:MOST_POINTS]], rewards[order[:MOST_POINTS]])
            if len(rewards) <= 2 * MOST_POINTS:
                return
        for rate in lesson.rates(self.rewards):
            rows = self._draw(rewards, lesson.batch)
            loss = (self.rewards(inputs[rows])[:, 0] - rewards[rows]).square().mean() / 2
            # The noisier the rewards, the more the prior of small weights counts.
            self.adams[0].descend(loss, rate, prior=self.misfit / len(rewards))
        self.misfit = _misfit(self.rewards, inputs, rewards)
        self.by_kernel = self.by_kernel and _misfit(self.kernel, inputs, rewards) < self.misfit

    def _fit_events(
        self,
        going: Tensor,
        masks: Tensor,
        ending: Tensor,
        rewards: Tensor,
        blur: Tensor,
        lesson: Lesson,
    ) -> None:
        size, batch = len(going) + len(ending), lesson.batch
        ends = int(batch * max(ENDING_SHARE, len(ending) / size)) if self.ends else 0
        goes = batch - ends
        # Endings are oversampled. This shift undoes that, so a chance ending keeps its true odds.
        shift = math.log(ends * len(going) / (goes * len(ending))) if ends and goes else 0.0
        ended = (torch.arange(batch, device=blur.device) >= goes).float()
        for rate in lesson.rates(self.events):
            on, off = self._draw(going, goes), self._draw(ending, ends)
            shake = torch.randn(batch, len(blur), generator=self._generator, device=blur.device)
            outputs = self.events(torch.cat([going[on], ending[off]]) + blur * shake)
            loss = cross_entropy(outputs[:, 0] + shift, ended, reduction="sum")
            if self.ending.varies:
                loss = loss + (outputs[goes:, 1] - rewards[off]).square().sum()
            if self.masked:
                loss = loss + cross_entropy(outputs[:goes, 2:], masks[on], reduction="sum")
            # An ending usually hangs on a few inputs, so each input that is used has a price.
            price = 0.5 / size * self.events.input_weights().norm(dim=1).sum()
            self.adams[1].descend(loss / batch + price, rate, prior=0.03 / size)

    def sample(
        self, inputs: Tensor, generator: torch.Generator
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        """Rewards, endings and masks. A network with nothing to tell apart is not run."""
        if self.going.varies and self.by_kernel:
            # Unlike a network, it can be followed some way toward a goal that was never reached.
            reward = self.going.unscale(self.kernel(inputs)[:, 0], below=3, above=1)
        elif self.going.varies:
            reward = self.going.unscale(self.rewards(inputs)[:, 0])
        else:
            reward = inputs.new_full((len(inputs),), self.going.low)
        terminated, mask = torch.zeros_like(reward, dtype=torch.bool), None
        if self.ends or self.masked:
            outputs = self.events(inputs)
        if self.ends:
            luck = torch.rand(len(inputs), generator=generator, device=inputs.device)
            terminated = luck < outputs[:, 0].sigmoid()
            reward = torch.where(terminated, self.ending.unscale(outputs[:, 1]), reward)
        if self.masked:
            mask = likely_mask(outputs[:, 2:])
        return reward, terminated, mask


@torch.no_grad()
def _misfit(predict: Kernel | MLP, inputs: Tensor, rewards: Tensor) -> float:
    return (predict(inputs)[:, 0] - rewards).square().mean().item()
