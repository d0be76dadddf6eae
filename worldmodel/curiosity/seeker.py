"""What both kinds of curiosity share: a second policy, trained in the model to seek a bonus."""

from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from worldmodel.core.protocols import Model, Prediction, Task
from worldmodel.core.replay import Replay
from worldmodel.core.transitions import Transitions
from worldmodel.learners.critic import reward_scale
from worldmodel.models.rewarded import Rewarded
from worldmodel.planners.agent import MakePlanner

PROBES = 1024
SPELL = 100
"""About how many steps one share of random actions lasts."""


class Seeker(ABC):
    """Gathers only while the task's own policy has nothing to go on, so dense rewards pay little.

    It takes a whole round while rewards say nothing about where to go, and a third of one when
    returns have stalled. While every ending is punished, it mixes random actions into two thirds
    of a round: a policy that has only ever crashed would otherwise hover, and never learn to land.
    """

    persists: tuple[str, ...] = ("planner", "generator", "until", "_weight", "rng", "_jostle")

    def __init__(self, task: Task, model: Model, make_planner: MakePlanner) -> None:
        self.task, self.model, self.generator = task, model, task.generator("curiosity")
        bold = replace(task, seed=task.seed + 2**32, caution=0.0, effort=task.effort * 0.7)
        self.planner = make_planner(bold, Rewarded(model, self._reward))
        self.until = self._weight = 0.0
        self.rng, self._jostle = task.rng("seeker"), np.zeros(2)
        """Until when random actions are mixed in, and their present share."""

    @abstractmethod
    def prepare(self, data: Transitions[np.ndarray]) -> np.ndarray:
        """Get ready to give bonuses, and return typical ones: as many as there are transitions."""

    @abstractmethod
    def bonus(self, states: Tensor, actions: Tensor, step: Prediction) -> Tensor: ...

    def study(self, data: Transitions[np.ndarray]) -> None:
        size = len(data.reward)
        self.until = np.inf if self._aimless(data) else 1.1 * size if _stalled(data) else 0.0
        if self.until < np.inf and _punished(data):
            self.until, self._jostle[0] = 0.0, 1.2 * size
        if self.until:
            typical = self.prepare(data)
            # Where rewards do mean something, they keep the search from being reckless.
            worth = np.sqrt(np.mean(typical**2)) / reward_scale(data, self.task.gamma)[1]
            self._weight = 0.0 if self.until == np.inf else float(worth)
            self.planner.plan(data._replace(reward=typical + self._weight * data.reward))

    def _reward(self, states: Tensor, actions: Tensor, step: Prediction) -> Tensor:
        return self.bonus(states, actions, step) + self._weight * step.reward

    def steer(self, replay: Replay, state: np.ndarray, mask: np.ndarray) -> np.ndarray | None:
        if len(replay) < self._jostle[0]:
            if self.rng.random() < 1 / SPELL:
                self._jostle[1] = self.rng.uniform(0.3, 0.9)
            if self.rng.random() < self._jostle[1]:
                return self.task.actions.sample(self.rng, mask)
        return self.planner.act(state, mask, True) if len(replay) < self.until else None

    def _aimless(self, data: Transitions[np.ndarray]) -> bool:
        """Whether every state has been worth the same: rewards follow from the action at most."""
        if data.terminated.any() or not np.ptp(data.reward):
            return not data.reward.any() or not data.terminated.any()
        shape, device = (2, PROBES), self.task.device
        rows = torch.randint(len(data.reward), shape, generator=self.generator, device=device)
        states, actions = self.task.tensor(data.state), self.task.tensor(data.action)[rows[0]]
        here, elsewhere = (self.model.step(states[at], actions, self.generator) for at in rows)
        # The reward model is never exact, so a real outlier must also be ruled out.
        ordinary = np.ptp(data.reward) < 10 * data.reward.std()
        return ordinary and (here.reward - elsewhere.reward).var().item() < 0.05 * data.reward.var()


def _punished(data: Transitions[np.ndarray]) -> bool:
    """Whether every ending in the later half of the steps cost far more than ordinary steps do."""
    later = slice(len(data.reward) // 2, None)
    rewards, ended = data.reward[later], data.terminated[later]
    if ended.all() or not ended.any():
        return False
    return bool(rewards[ended].max() < min(0, rewards[~ended].mean() - 3 * rewards[~ended].std()))


def _stalled(data: Transitions[np.ndarray]) -> bool:
    """Whether the later half of the steps did no better than the quarter before it."""
    size, ends = len(data.first), np.flatnonzero(data.terminated | data.truncated)
    starts = np.maximum.accumulate(np.arange(size) * data.first)[ends]
    totals = np.append(0, data.reward.cumsum())
    returns = totals[ends + 1] - totals[starts]
    before, late = returns[(size / 4 <= ends) & (ends < size / 2)], returns[ends >= size / 2]
    if len(before) < 2 or len(late) < 4:
        return False
    return bool(
        np.median(late) <= np.median(before) + late.std() / 4
        and late.max() <= returns[ends < size / 2].max()
    )
