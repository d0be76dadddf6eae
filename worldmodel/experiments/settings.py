"""The settings of a run. This module imports nothing heavy, since `--help` reads it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal, TypeVar

from worldmodel.errors import SettingsError, suggest

Kind = TypeVar("Kind")
Device = Literal["auto", "cpu", "cuda"]

MOST_STEPS = 100_000
"""Where a run that was given no `steps` stops at the latest."""
EPISODE_CAP = 10_000
"""Where an episode is cut if the environment states no time limit."""
GAME, NO_GAME = "a game", "an environment or logged data, only to a game"
SIMULATIONS, OPPONENT = 100, "mcts:100"
"""The search for each move of a game's matches, and whom they are against, unless stated."""


@dataclass(frozen=True, kw_only=True)
class Settings:
    agent: str = "auto"
    """auto, MODEL+PLANNER[+CURIOSITY], or a model-free learner."""
    steps: int | None = None
    """Real steps to learn from. Without it, the run stops when solved or no longer improving."""
    seed: int = 0
    """The same seed gives the same run on a CPU."""
    gamma: float = 0.99
    """The discount."""
    effort: float = 1.0
    """Trades CPU time for real steps. For a model-free agent: updates per real step."""
    memory: int | None = None
    """Past steps that the agent remembers. Without it, a neural model finds out what it needs."""
    reward_free: bool = False
    """Hide the reward from the agent, which then gathers by curiosity alone."""
    target: float | None = None
    """The return that counts as solved. Without it, the environment's reward threshold."""
    eval_every: int | None = None
    """Real steps between evaluations. Without it, one follows each round."""
    eval_episodes: int = 5
    """Episodes in each evaluation. 0 takes none."""
    episode_cap: int | None = None
    """Cut episodes here. Without it: at the environment's own limit, or else 10,000 steps."""
    env_kwargs: dict[str, Any] = field(default_factory=dict)
    """Arguments with which to make the environment."""
    device: Device = "auto"
    """auto takes CUDA for grids and pictures, if there is one, and otherwise the CPU."""

    def __post_init__(self) -> None:
        least = {
            "steps": 0,
            "seed": 0,
            "memory": 0,
            "eval_every": 1,
            "eval_episodes": 0,
            "episode_cap": 1,
        }
        for name, bound in least.items():
            if (value := getattr(self, name)) is not None and value < bound:
                raise SettingsError(f"{name} must be at least {bound}, not {value}")
        if not 0 <= self.gamma <= 1:
            raise SettingsError(f"gamma must be from 0 to 1, not {self.gamma}")
        if not 0 < self.effort <= 1000:
            raise SettingsError(f"effort must be above 0 and at most 1000, not {self.effort}")
        if (self.memory or 0) > 64:
            raise SettingsError(f"memory must be at most 64 steps, not {self.memory}")
        if self.seed >= 2**63:
            raise SettingsError(f"seed must be below 2**63, not {self.seed}")
        if self.target is not None and math.isnan(self.target):
            raise SettingsError("target must be a number, not NaN")


def check_total(steps: int | None, taken: int) -> None:
    if steps is not None and steps < taken:
        raise SettingsError(f"steps is a total, and the run already has {taken:,}")


def refuse(case: str, **arguments: object) -> None:
    """Refuse any of `arguments` that was given, since it would have no effect in this `case`."""
    if given := [name for name, value in arguments.items() if value is not None]:
        raise SettingsError(f"{given[0]} does not apply to {case}")


def validate(kind: type[Kind], values: Mapping[str, Any]) -> Kind:
    """Make a dataclass from typed or stored values, naming any that is unknown or ill-typed."""
    from pydantic import TypeAdapter, ValidationError

    known = [entry.name for entry in fields(kind)]  # type: ignore[arg-type]
    for key in values:
        if key not in known:
            raise SettingsError(f"unknown setting {key!r}: {suggest(key, known)}")
    try:
        return TypeAdapter(kind).validate_python(values)
    except ValidationError as error:
        fault = error.errors()[0]
        if cause := fault.get("ctx", {}).get("error"):
            raise SettingsError(str(cause)) from None
        name = ".".join(map(str, fault["loc"]))
        raise SettingsError(f"{name} is {fault['input']!r}: {fault['msg']}") from None
