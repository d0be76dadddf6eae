"""Stable-Baselines3's DQN and SAC, run by their own loop, as the benchmark's peers.

The settings are the tuned ones of RL Baselines3 Zoo (commit 22e3ff2).
"""

import time
from statistics import fmean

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


def _dqn(budget: int, *values: float) -> tuple[str, int, dict]:
    return "DQN", budget, dict(zip(_DQN_KEYS, values, strict=True), policy_kwargs=_WIDE)


PEERS = {
    "CartPole-v1": _dqn(50_000, 2.3e-3, 64, 100_000, 1000, 0.99, 10, 256, 128, 0.16, 0.04),
    "MountainCar-v0": _dqn(120_000, 4e-3, 128, 10_000, 1000, 0.98, 600, 16, 8, 0.2, 0.07),
    "Acrobot-v1": _dqn(100_000, 6.3e-4, 128, 50_000, 0, 0.99, 250, 4, -1, 0.12, 0.1),
    "LunarLander-v3": _dqn(100_000, 6.3e-4, 128, 50_000, 0, 0.99, 250, 4, -1, 0.12, 0.1),
    "Pendulum-v1": ("SAC", 20_000, {"learning_rate": 1e-3}),
    "InvertedPendulum-v5": ("SAC", 30_000, {}),
}


def make(env_id: str, seed: int):
    algorithm, _, settings = PEERS[env_id]
    sb3 = import_extra("stable_baselines3", "sb3")
    return getattr(sb3, algorithm)("MlpPolicy", env_id, seed=seed, device="cpu", **settings)


def first_crossing(env_id: str, threshold: float, seed: int) -> dict:
    """Train until a check passes. Checks are 15% apart, and their time is left out."""
    peer, judge = make(env_id, seed), gym.make(env_id)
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
        if peer.num_timesteps < min(max(500, 1.15 * result["steps"]), PEERS[env_id][1]):
            return True
        result["seconds"] += time.process_time() - since
        result.update(steps=peer.num_timesteps, score=fmean(map(play, range(10_000, 10_020))))
        since = time.process_time()
        return result["score"] < threshold

    peer.learn(PEERS[env_id][1], callback=keep_going)
    return result
