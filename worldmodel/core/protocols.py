"""The parts of an agent. To add one, write a class that follows its protocol."""

import zlib
from dataclasses import dataclass
from typing import NamedTuple, Protocol, cast, runtime_checkable

import numpy as np
import torch
from torch import Tensor

from worldmodel.core.album import Stacks
from worldmodel.core.history import History
from worldmodel.core.layout import Layout
from worldmodel.core.replay import Replay
from worldmodel.core.transitions import Transitions


@dataclass(frozen=True)
class Task:
    """All that a part is told when it is made."""

    history: History
    gamma: float = 0.99
    seed: int = 0
    effort: float = 1.0
    """A factor on the computing done for each real step."""
    caution: float = 1.0
    """A factor on what a policy pays for going where the model is ignorant."""
    device: str = "cpu"
    steps: int | None = None
    """The budget of real steps, if the run has one."""

    @property
    def states(self) -> Layout:
        return self.history.layout

    @property
    def actions(self) -> Layout:
        return self.history.actions

    def rng(self, purpose: str) -> np.random.Generator:
        """A random stream of its own for each purpose, so that parts do not disturb each other."""
        return np.random.default_rng([self.seed, zlib.crc32(purpose.encode())])

    def generator(self, purpose: str) -> torch.Generator:
        return torch.Generator(self.device).manual_seed(int(self.rng(purpose).integers(2**62)))

    def tensor(self, array: np.ndarray) -> Tensor:
        if isinstance(array, Stacks):  # still put together row by row, but on the device
            frames = torch.from_numpy(array.frames).to(self.device)
            return cast(Tensor, Stacks(frames, self.tensor(array.numbers), array.tail))
        return torch.from_numpy(np.array(array, order="C")).to(self.device)


class Prediction(NamedTuple):
    """One sampled step for each row of a batch."""

    observation: Tensor
    """(B, observation width), of the type of the states: float64, or bytes for a frame."""
    reward: Tensor
    """(B,)"""
    terminated: Tensor
    """(B,), bool."""
    mask: Tensor | None = None
    """(B, mask width), bool: the actions allowed next. None allows them all."""
    doubt: Tensor | None = None
    """(B,): the model's ignorance, from 0 (sure) to about 1 (a guess). None is sure."""
    jolt: Tensor | None = None
    """(B,): the variance of any noise far above the usual, in the observation's own spread."""


@runtime_checkable
class Model(Protocol):
    """Made as `Model(task)`."""

    def fit(self, data: Transitions[np.ndarray]) -> float:
        """Learn from all the real transitions so far, and return the held-out error."""

    def step(self, states: Tensor, actions: Tensor, generator: torch.Generator) -> Prediction:
        """Sample what follows `actions` (B, action width) in `states` (B, state width)."""


@runtime_checkable
class Planner(Protocol):
    """Made as `Planner(task, model)`."""

    def plan(self, data: Transitions[np.ndarray]) -> None:
        """Improve the policy in the model, which has just been fitted to `data`."""

    def act(self, state: np.ndarray, mask: np.ndarray, explore: bool) -> np.ndarray:
        """An action vector. Unless it is to explore, this must change nothing."""


@runtime_checkable
class Curiosity(Protocol):
    """Chooses the actions that gather. Made as `Curiosity(task, model, planner_class)`."""

    def study(self, data: Transitions[np.ndarray]) -> None:
        """Decide where to go next, after the model has been fitted to `data`."""

    def steer(self, replay: Replay, state: np.ndarray, mask: np.ndarray) -> np.ndarray | None:
        """An action vector, or None to leave this step to the planner."""


class Learner(Protocol):
    """Learns values and a policy from returns, and cannot tell real ones from imagined."""

    def calibrate(self, data: Transitions[np.ndarray]) -> None:
        """Take the scales of states and rewards from real data."""

    def act(self, states: Tensor, masks: Tensor | None, noise: float) -> Tensor:
        """Actions (B, action width): greedy at noise 0, and more random as it nears 1."""

    def value(self, states: Tensor, masks: Tensor | None) -> Tensor:
        """(B,): the return to expect from each state."""

    def descend(self, states: Tensor, actions: Tensor, returns: Tensor, pace: float) -> None:
        """One update toward `returns`, with the step size multiplied by `pace`."""


def act_once(
    task: Task, learner: Learner, state: np.ndarray, mask: np.ndarray, noise: float
) -> np.ndarray:
    masks = None if mask.all() else task.tensor(mask[None])
    return learner.act(task.tensor(state[None]), masks, noise)[0].cpu().numpy()


@runtime_checkable
class Agent(Protocol):
    """What the loop drives. Made as `Agent(task)`."""

    def act(self, state: np.ndarray, mask: np.ndarray) -> np.ndarray:
        """The greedy action vector. This must change nothing."""

    def explore(self, replay: Replay, state: np.ndarray, mask: np.ndarray) -> np.ndarray:
        """The action for the next real step. Work that is due at every step belongs here."""

    def improve(self, replay: Replay) -> float | None:
        """Learn at the end of a round, and return the model's error if there is a model."""
