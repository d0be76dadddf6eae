"""The benchmark's rows: each task, its threshold, and the real steps that it may take."""

import json
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import TransformObservation
from plants import REFERENCES, Arm, Crane, Ferry, Oven, Silo, Warehouse

import worldmodel.envs  # noqa: F401


def cartpole_without_velocities() -> gym.Env:
    env = gym.make("CartPole-v1")
    space = gym.spaces.Box(env.observation_space.low[::2], env.observation_space.high[::2])
    return TransformObservation(env, lambda observation: observation[::2], space)


class LateActions(gym.Wrapper):
    """Each action takes effect two steps late. An episode opens with one push each way."""

    def reset(self, **arguments):
        self.waiting = deque([0, 1])
        return super().reset(**arguments)

    def step(self, action):
        self.waiting.append(action)
        return super().step(self.waiting.popleft())


def cartpole_with_late_actions() -> gym.Env:
    return LateActions(gym.make("CartPole-v1"))


def pendulum_in_odd_units() -> gym.Env:
    """The same task: only units and offsets differ, and rewards are a thousandth."""
    scale, offset = np.array([1e-3, 50.0, 1e4]), np.array([300.0, -1e6, 0.0])
    space = gym.spaces.Box(-np.inf, np.inf, (3,), np.float64)
    env = TransformObservation(gym.make("Pendulum-v1"), lambda o: o * scale + offset, space)
    env = gym.wrappers.RescaleAction(env, np.float32(100), np.float32(900))
    return gym.wrappers.TransformReward(env, lambda reward: reward / 1000)


@dataclass(frozen=True)
class Row:
    threshold: float
    budget: int
    aim: int
    env: str | Callable[[], gym.Env] | None = None
    """Without it, the row's name is the id."""
    seeds: int = 5
    logged: bool = False
    """The steps are a random policy's, and the agent gets them with no environment."""

    @property
    def tenfold(self) -> int:
        return 10 * self.budget


def plant(make: type[gym.Env], budget: int) -> Row:
    """The threshold is 90% of the way from a random policy to the reference."""
    returns = json.loads(REFERENCES.read_text())[make.__name__]
    return Row(0.1 * returns["random"] + 0.9 * returns["reference"], budget, budget // 2, make)


ROWS = {
    "CartPole-v1": Row(475, 500, 200),
    "Pendulum-v1": Row(-200, 400, 200),
    "InvertedPendulum-v5": Row(950, 500, 200),
    "LunarLander-v3": Row(200, 30_000, 8_000),
    "Acrobot-v1": Row(-100, 1_400, 500),
    "MountainCar-v0": Row(-110, 4_000, 1_500),
    "MountainCarContinuous-v0": Row(90, 4_000, 1_500),
    "Hopper-v5": Row(3_000, 30_000, 15_000, seeds=2),
    "Pendulum-odd-units": Row(-0.2, 400, 200, pendulum_in_odd_units),
    "CartPole-no-velocities": Row(475, 2_000, 600, cartpole_without_velocities),
    "CartPole-late-actions": Row(475, 3_000, 1_000, cartpole_with_late_actions),
    "CartPole-from-a-log": Row(475, 2_000, 2_000, "CartPole-v1", logged=True),
    "Oven": plant(Oven, 50),
    "Warehouse": plant(Warehouse, 400),
    "Silo": plant(Silo, 400),
    "Ferry": plant(Ferry, 1_600),
    "Crane": plant(Crane, 200),
    "Arm": plant(Arm, 130),
    "Taxi-v4": Row(7.5, 4_000, 2_000),
    "CliffWalking-v1": Row(-13, 250, 150),
    "FrozenLake-v1": Row(0.70, 3_000, 1_500),
    "FrozenLake8x8-v1": Row(0.80, 15_000, 7_000),
    "CliffWalkingSlippery-v1": Row(-70, 10_000, 4_000),
    "DeepSea-30": Row(0.9, 30_000, 15_000, "worldmodel/DeepSea-v0"),
    "Blackjack-v1": Row(-0.06, 30_000, 15_000),
    "MiniGrid-Empty-8x8-v0": Row(0.9, 10_000, 10_000),
    # The thresholds are DQN's scores after a million steps, in MinAtar's published plots.
    "MinAtar/Breakout-v1": Row(9, 100_000, 100_000, seeds=2),
    "MinAtar/SpaceInvaders-v1": Row(33, 100_000, 100_000, seeds=2),
    "MinAtar/Freeway-v1": Row(48, 100_000, 100_000, seeds=2),
    "MinAtar/Asterix-v1": Row(7, 100_000, 100_000, seeds=2),
    "MinAtar/Seaquest-v1": Row(1, 100_000, 100_000, seeds=2),
}
