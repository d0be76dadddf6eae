"""MinAtar, MiniGrid and Atari by their ids alone: each needs an import, or a usual set-up."""

import re
from typing import Any

import gymnasium as gym

from worldmodel.errors import import_extra

MINATAR_CAP = 2_500
ATARI_FRAME_SKIP = 4
ATARI_CAP = 108_000 // ATARI_FRAME_SKIP
"""Thirty minutes of play."""


def make(name: str, /, **kwargs: Any) -> gym.Env:
    """`gymnasium.make`, with the suites' own protocols."""
    options: dict[str, Any] = {"disable_env_checker": True}
    if name.startswith("MinAtar/"):
        minatar = import_extra("minatar.gym", "minatar")
        if "MinAtar/Breakout-v1" not in gym.registry:
            minatar.register_envs()
        options["max_episode_steps"] = MINATAR_CAP
    elif name.startswith(("MiniGrid-", "BabyAI-")):
        import_extra("minigrid", "minigrid")
    elif re.match(r"ALE/|\w+NoFrameskip-v", name):
        return _atari(name, options | kwargs)
    return gym.make(name, **options | kwargs)


def _atari(name: str, kwargs: dict[str, Any]) -> gym.Env:
    """The protocol of the Atari 100k benchmark. Scores are unclipped, and span all lives."""
    ale = import_extra("ale_py", "atari")
    import_extra("cv2", "atari")
    ale.ALEInterface.setLoggerMode(ale.LoggerMode.Error)
    if kwargs.get("obs_type") == "ram":
        return gym.make(name, **kwargs)
    cap = kwargs.pop("max_episode_steps", ATARI_CAP)
    game = gym.make(name, **{"frameskip": 1, "repeat_action_probability": 0.0, **kwargs})
    frames = gym.wrappers.AtariPreprocessing(game, noop_max=30, frame_skip=ATARI_FRAME_SKIP)
    return gym.wrappers.TimeLimit(frames, cap)
