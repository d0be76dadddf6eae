"""A corridor with a television at one end, whose picture no model can learn."""

from typing import Any

import gymnasium as gym
import numpy as np

LENGTH = 10.0
SCREEN = -1.0
"""The television can be seen from left of here."""


class NoisyTelevision(gym.Env):
    """Walk left or right from near 0. Observations are the position and the picture.

    Near the left end the picture is fresh noise at each step; elsewhere it is 0. The floor is
    uneven, so each stretch of corridor is something to learn. A step at the far right end pays 1.
    """

    def __init__(self) -> None:
        bounds = np.array([[-2.0, -1.0], [LENGTH, 1.0]])
        self.observation_space = gym.spaces.Box(*bounds, dtype=np.float64)
        self.action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.position = self.np_random.uniform(0, 1)
        return self._look(), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict]:
        stride = 0.15 + 0.05 * np.sin(2 * self.position)
        self.position = np.clip(self.position + (stride if action else -stride), -2.0, LENGTH)
        return self._look(), float(self.position == LENGTH), False, False, {}

    def _look(self) -> np.ndarray:
        picture = self.np_random.uniform(-1, 1) if self.position < SCREEN else 0.0
        return np.array([self.position, picture])
