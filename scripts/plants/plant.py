"""What the plants share: an episode of fixed length, and planning with the true dynamics."""

from abc import ABC, abstractmethod

import gymnasium as gym
import numpy as np


def box(low, high, size: int | None = None) -> gym.spaces.Box:
    shape = np.shape(low) if size is None else (size,)
    return gym.spaces.Box(np.full(shape, low, np.float32), np.full(shape, high, np.float32))


class Plant(gym.Env, ABC):
    horizon = 50

    @abstractmethod
    def start(self) -> np.ndarray: ...

    @abstractmethod
    def move(self, state: np.ndarray, action: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The next state and the reward."""

    @abstractmethod
    def reference(self) -> np.ndarray:
        """A near-optimal action, from the true state and dynamics."""

    def observe(self) -> np.ndarray:
        return self.state

    def ended(self) -> bool:
        return False

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state, self.steps = self.start(), 0
        return self.observe().astype(np.float32), {}

    def step(self, action):
        self.state, reward = self.move(self.state, np.asarray(action, float))
        self.steps += 1
        cut = self.steps == self.horizon
        return self.observe().astype(np.float32), float(reward), self.ended(), cut, {}


class PlannedPlant(Plant):
    """Its `move` takes batches, so the cross-entropy method can serve as the reference."""

    foresight: int

    def reference(self) -> np.ndarray:
        low, high = self.action_space.low, self.action_space.high
        if not self.steps:
            self._plan = np.zeros((self.foresight, 1, len(low))) + (low + high) / 2
        plan, width = self._plan, (high - low) / 2
        for _ in range(8):
            plans = self.np_random.normal(plan, width, (self.foresight, 400, len(low)))
            plans, totals = plans.clip(low, high), 0.0
            states = np.tile(self.state, (400, 1))
            for actions in plans:
                states, rewards = self.move(states, actions)
                totals = totals + rewards
            best = plans[:, np.argsort(totals)[-30:]]
            plan, width = best.mean(1, keepdims=True), best.std(1, keepdims=True)
        self._plan = np.concatenate([plan[1:], plan[-1:]])
        return plan[0, 0]
