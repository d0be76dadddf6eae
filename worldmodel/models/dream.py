"""A learned model as its user meets it: in the real environment's own spaces."""

from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import torch

from worldmodel.core.protocols import Model, Task
from worldmodel.core.spaces import Spaces
from worldmodel.core.transitions import Transitions, ages
from worldmodel.errors import SettingsError
from worldmodel.mdp import MDP
from worldmodel.models.tabulation import tabulate


class Imagined(NamedTuple):
    """Where a step of each of some episodes led."""

    states: np.ndarray
    rewards: np.ndarray
    terminated: np.ndarray
    masks: np.ndarray


@dataclass(frozen=True)
class WorldModel:
    core: Model
    task: Task
    spaces: Spaces
    data: Transitions[np.ndarray]
    """The real transitions, between the states that `core` takes."""

    def as_env(self, episode_cap: int | None = None) -> gym.Env:
        """Its episodes are cut at `episode_cap`, or else where real episodes were cut."""
        return DreamEnv(self, episode_cap or self.time_limit)

    @torch.no_grad()
    def imagine(
        self, states: np.ndarray, actions: np.ndarray, generator: torch.Generator
    ) -> Imagined:
        """One step from each row of `states`, with actions as vectors."""
        task = self.task
        step = self.core.step(task.tensor(states), task.tensor(actions), generator)
        states = task.history.push(states, actions, step.observation.cpu().numpy())
        every = np.ones((len(states), task.actions.mask_width), bool)
        masks = every if step.mask is None else step.mask.cpu().numpy()
        return Imagined(states, step.reward.cpu().numpy(), step.terminated.cpu().numpy(), masks)

    @property
    def observations(self) -> list[Any]:
        """The observation that each state of `to_mdp` stands for."""
        vectors = self.task.history.latest(tabulate(self.task, self.core, self.data)[0].centers)
        return [self.spaces.observations.decode(vector) for vector in vectors]

    def to_mdp(self, gamma: float) -> MDP:
        """The model as a finite MDP over the states that were met, listed in `observations`."""
        cells, mdp = tabulate(replace(self.task, gamma=gamma), self.core, self.data)
        starts = np.bincount(
            cells.find(self.data.state[self.data.first]).clip(0), minlength=len(cells)
        )
        return replace(mdp, start=starts / starts.sum())

    @property
    def time_limit(self) -> int | None:
        """The length of the longest real episode that was cut short, if any was."""
        lengths = ages(self.data.first) + 1
        return int(lengths[self.data.truncated].max()) if self.data.truncated.any() else None


class DreamEnv(gym.Env):
    """Starts where real episodes started."""

    def __init__(self, model: WorldModel, limit: int | None) -> None:
        # Copies, since a space holds a random stream that the real environment's user may draw on.
        self.observation_space = deepcopy(model.spaces.observation_space)
        self.action_space = deepcopy(model.spaces.action_space)
        self._model, self._limit = model, limit
        self._starts, self._masked = np.flatnonzero(model.data.first), not model.data.mask.all()
        self._state: np.ndarray | None = None

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        model, row = self._model, self.np_random.choice(self._starts)
        self._generator = torch.Generator(model.task.device)
        self._generator.manual_seed(int(self.np_random.integers(2**62)))
        self._state, self._steps = model.data.state[row], 0
        return self._observe(self._state), self._info(model.data.mask[row])

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._state is None:
            raise SettingsError("call reset before step")
        chosen = self._model.spaces.actions.encode(action)
        step = self._model.imagine(self._state[None], chosen[None], self._generator)
        state, reward, ended, mask = (each[0] for each in step)
        self._state, self._steps = state, self._steps + 1
        cut = self._steps == self._limit
        return self._observe(state), float(reward), bool(ended), cut, self._info(mask)

    def _observe(self, state: np.ndarray) -> Any:
        return self._model.spaces.observations.decode(self._model.task.history.latest(state))

    def _info(self, mask: np.ndarray) -> dict[str, Any]:
        return {"action_mask": mask.astype(np.int8)} if self._masked else {}
