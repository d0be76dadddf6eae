"""An environment that plays out its own table, so that `P` is its true dynamics."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from worldmodel.errors import EnvError


class Outcome(NamedTuple):
    chance: float
    next_state: int
    reward: float = 0.0
    terminated: bool = False


class TabularEnv(gym.Env, ABC):
    """A finite task, given by the distribution of its first state and by `outcomes`."""

    def __init__(self, start: np.ndarray, actions: int) -> None:
        self.observation_space = gym.spaces.Discrete(len(start))
        self.action_space = gym.spaces.Discrete(actions)
        self.initial_state_distrib = start
        self.state = int(start.argmax())
        self._actions = range(actions)

    @abstractmethod
    def outcomes(self, state: int, action: int) -> list[Outcome]:
        """All that may follow from `action` in `state`."""

    @cached_property
    def P(self) -> dict[int, dict[int, list[Outcome]]]:
        """The whole table, in the format of Gymnasium's toy-text environments."""
        return {
            state: {action: self.outcomes(state, action) for action in self._actions}
            for state in range(len(self.initial_state_distrib))
        }

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        start = self.initial_state_distrib
        self.state = int(self.np_random.choice(len(start), p=start))
        return self.state, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        if action not in self._actions:
            raise EnvError(f"the action {action!r} is not in {self.action_space}")
        draw = self.np_random.random()
        for outcome in self.outcomes(self.state, int(action)):
            draw -= outcome.chance
            if draw < 0:
                break
        self.state = outcome.next_state
        return self.state, outcome.reward, outcome.terminated, False, {}
