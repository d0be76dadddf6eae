"""What both kinds of curiosity share: a second policy, trained in the model to seek a bonus."""

import math
from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from worldmodel.core.protocols import Model, Prediction, Task
from worldmodel.core.replay import Replay
from worldmodel.core.sampling import draw_rows
from worldmodel.core.transitions import Transitions
from worldmodel.curiosity.symptoms import hoped_for_ending, stalled
from worldmodel.learners.critic import reward_scale
from worldmodel.models.rewarded import Rewarded
from worldmodel.planners.agent import MakePlanner

PROBES = 1024
LEAST_FOUND = 0.03
"""A bonus on fewer of the imagined steps than this is nothing to steer by."""
SPELL = 100
"""About how many steps one share of random actions lasts."""
A_THIRD, TWO_THIRDS = 1.1, 1.2
"""So much of the next round has passed when the steps have grown by these factors."""


def lead_until(data: Transitions[np.ndarray], aimless: bool, eager: bool) -> float:
    """The step at which an explorer hands the next round back to the task's own policy."""
    if aimless:
        return np.inf
    return len(data.reward) * (TWO_THIRDS if eager else A_THIRD if stalled(data) else 0.0)


class Seeker(ABC):
    """Gathers only while the task's own policy has nothing to go on, so dense rewards pay little.

    It takes a whole round while rewards say nothing about where to go, and a third of one when
    returns have stalled. While endings are only feared, it takes two thirds, and tries them out.
    """

    persists: tuple[str, ...] = (
        *("planner", "generator", "rng", "until"),
        *("_weight", "_hope", "_jostle"),
    )

    def __init__(self, task: Task, model: Model, make_planner: MakePlanner) -> None:
        self.task, self.model, self.generator = task, model, task.generator("curiosity")
        bold = replace(task, seed=task.seed + 2**32, caution=0.0, effort=task.effort * 0.7)
        self.planner = make_planner(bold, Rewarded(model, self._reward))
        self.rng, self.until, self.aimless = task.rng("seeker"), 0.0, False
        self._weight, self._hope, self._jostle = 0.0, np.nan, 0.0
        self._finds: list[Tensor] | None = None

    @abstractmethod
    def prepare(self, data: Transitions[np.ndarray]) -> np.ndarray:
        """Get ready to give bonuses, and return typical ones: as many as there are transitions."""

    @abstractmethod
    def bonus(self, states: Tensor, actions: Tensor, step: Prediction) -> Tensor: ...

    def study(self, data: Transitions[np.ndarray]) -> None:
        aimless = self.aimless = self._all_alike(data)
        hope = hoped_for_ending(data, self.task.gamma)
        self._hope, self._jostle = np.nan if aimless or hope is None else hope, 0.0
        self.until = lead_until(data, aimless, eager=self._hopeful)
        if self.until:
            typical = self.prepare(data)
            # Where rewards do mean something, they keep the search from being reckless.
            worth = np.sqrt(np.mean(typical**2)) / reward_scale(data, self.task.gamma)[1]
            self._weight = 0.0 if aimless else float(worth) or 1.0
            real = self._blend(*map(self.task.tensor, (typical, data.reward, data.terminated)))
            self._finds = []
            self.planner.plan(data._replace(reward=real.cpu().numpy()))
            # With no reward and no bonus to be had, a greedy policy would only lean on some wall.
            found = torch.stack(self._finds).mean().item() if self._finds else 1.0
            self._jostle = float(found < LEAST_FOUND and not data.reward.any())
            self._finds = None

    @property
    def _hopeful(self) -> bool:
        return not math.isnan(self._hope)

    def _reward(self, states: Tensor, actions: Tensor, step: Prediction) -> Tensor:
        bonus = self.bonus(states, actions, step)
        if self._finds is not None:
            self._finds.append((bonus > 0).float().mean())
        return self._blend(bonus, step.reward, step.terminated)

    def _blend(self, bonus: Tensor, reward: Tensor, ended: Tensor) -> Tensor:
        if self._hopeful:
            return self._weight * torch.where(ended, reward.clamp(min=self._hope), reward)
        return bonus + self._weight * reward

    def steer(self, replay: Replay, state: np.ndarray, mask: np.ndarray) -> np.ndarray | None:
        if len(replay) >= self.until:
            return None
        # Spells of random actions vary the ways in which an ending is met.
        if self._hopeful and self.rng.random() < 1 / SPELL:
            self._jostle = self.rng.uniform(-0.8, 0.8)
        if (self._hopeful or self._jostle) and self.rng.random() < self._jostle:
            return self.task.actions.sample(self.rng, mask)
        return self.planner.act(state, mask, True)

    def _all_alike(self, data: Transitions[np.ndarray]) -> bool:
        """Whether every state has been worth the same: rewards follow from the action at most."""
        if data.terminated.any() or not np.ptp(data.reward):
            return not data.reward.any() or not data.terminated.any()
        rows = draw_rows(len(data.reward), 2 * PROBES, self.generator).chunk(2)
        states, actions = self.task.tensor(data.state), self.task.tensor(data.action)[rows[0]]
        here, elsewhere = (self.model.step(states[at], actions, self.generator) for at in rows)
        # The reward model is never exact, so a real outlier must also be ruled out.
        ordinary = np.ptp(data.reward) < 10 * data.reward.std()
        return ordinary and (here.reward - elsewhere.reward).var().item() < 0.05 * data.reward.var()
