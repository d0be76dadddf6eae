"""Stable-Baselines3's DQN, SAC and PPO, run by their own loop, as the benchmark's peers.

The settings are the tuned ones of RL Baselines3 Zoo (commit 22e3ff2).
"""

import time
from statistics import fmean
from typing import NamedTuple

import gymnasium as gym

from worldmodel.errors import import_extra

_WIDE = {"net_arch": [256, 256]}
_DQN_KEYS = (
    "learning_rate",
    "batch_size",
    "buffer_size",
    "learning_starts",
    "gamma",
    "target_update_interval",
    "train_freq",
    "gradient_steps",
    "exploration_fraction",
    "exploration_final_eps",
)


class Peer(NamedTuple):
    env: str
    algorithm: str
    budget: int
    settings: dict
    copies: int = 1
    """How many environments it steps at once. The steps of all of them count."""

    def make(self, seed: int):
        sb3 = import_extra("stable_baselines3", "sb3")
        envs = import_extra("stable_baselines3.common.env_util", "sb3").make_vec_env
        env = envs(self.env, self.copies) if self.copies > 1 else self.env
        return getattr(sb3, self.algorithm)(
            "MlpPolicy", env, seed=seed, device="cpu", **self.settings
        )


def _dqn(env: str, budget: int, *values: float) -> Peer:
    return Peer(env, "DQN", budget, dict(zip(_DQN_KEYS, values, strict=True), policy_kwargs=_WIDE))


_BALANCING = {"n_steps": 32, "batch_size": 256, "n_epochs": 20, "gae_lambda": 0.8, "gamma": 0.98}
_FADING = {"learning_rate": lambda left: 1e-3 * left, "clip_range": lambda left: 0.2 * left}
PEERS = (
    _dqn("CartPole-v1", 50_000, 2.3e-3, 64, 100_000, 1000, 0.99, 10, 256, 128, 0.16, 0.04),
    _dqn("MountainCar-v0", 120_000, 4e-3, 128, 10_000, 1000, 0.98, 600, 16, 8, 0.2, 0.07),
    _dqn("Acrobot-v1", 100_000, 6.3e-4, 128, 50_000, 0, 0.99, 250, 4, -1, 0.12, 0.1),
    _dqn("LunarLander-v3", 100_000, 6.3e-4, 128, 50_000, 0, 0.99, 250, 4, -1, 0.12, 0.1),
    Peer("Pendulum-v1", "SAC", 20_000, {"learning_rate": 1e-3}),
    Peer("InvertedPendulum-v5", "SAC", 30_000, {}),
    Peer("CartPole-v1", "PPO", 100_000, _BALANCING | _FADING, copies=8),
)


def first_crossing(tuned: Peer, threshold: float, seed: int) -> dict:
    """Train until a check passes. Checks are 15% apart, and their time is left out."""
    peer, judge = tuned.make(seed), gym.make(tuned.env)
    result = {"steps": 0, "score": None, "seconds": 0.0}
    since = time.process_time()

    def play(reset_seed: int) -> float:
        (observation, _), total, over = judge.reset(seed=reset_seed), 0.0, False
        while not over:
            action, _ = peer.predict(observation, deterministic=True)
            observation, reward, ended, cut, _ = judge.step(action)
            total, over = total + float(reward), ended or cut
        return total

    def keep_going(*_: object) -> bool:
        nonlocal since
        if peer.num_timesteps < min(max(500, 1.15 * result["steps"]), tuned.budget):
            return True
        result["seconds"] += time.process_time() - since
        result.update(steps=peer.num_timesteps, score=fmean(map(play, range(10_000, 10_020))))
        since = time.process_time()
        return result["score"] < threshold

    peer.learn(tuned.budget, callback=keep_going)
    return result
