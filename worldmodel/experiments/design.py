"""What a study is to run: environments × agents × seeds, as typed in Python or in a TOML file."""

import tomllib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields
from itertools import product
from numbers import Integral
from pathlib import Path
from typing import Any

from worldmodel.errors import DataError, SettingsError, import_extra, suggest
from worldmodel.experiments.environments import name_of
from worldmodel.experiments.settings import Settings, validate

MOST_RUNS = 10_000
SETTINGS = [entry.name for entry in fields(Settings) if entry.name not in ("agent", "seed")]
SHARED = [*SETTINGS, "eval_env"]
"""What may be set for the whole study, for one environment, or for one agent."""


@dataclass(frozen=True)
class Cell:
    """One agent on one environment."""

    env_label: str
    agent_label: str
    env: Any
    agent: Any
    eval_env: Any
    settings: dict[str, Any]


@dataclass(frozen=True)
class Design:
    cells: list[Cell]
    seeds: list[int]
    baseline: str | None
    tensorboard: bool


def read_file(path: Path) -> dict[str, Any]:
    """The arguments of `compare` that a TOML file holds."""
    try:
        arguments = tomllib.loads(path.expanduser().read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise DataError(f"cannot read the study {path}: {error}") from error
    _check_keys(
        arguments,
        ["envs", "agents", "seeds", "baseline", "out", "tensorboard", *SHARED],
        f"in {path}",
    )
    if not isinstance(arguments.get("out", ""), str):
        raise SettingsError(f"out in {path} must be a folder's name, in quotes")
    if "envs" not in arguments:
        raise SettingsError(f'{path} names no environment: start it with envs = ["CartPole-v1"]')
    return arguments


def lay_out(
    envs: Any,
    agents: Any = ("auto", "dqn"),
    seeds: Any = 5,
    steps: Any = None,
    baseline: str | None = None,
    tensorboard: bool = False,
    **shared: Any,
) -> Design:
    """Check the arguments of `compare`. An agent's settings outrank an environment's."""
    _check_keys(
        shared, ["seeds", "agents", "baseline", "workers", "tensorboard", *SHARED], "of the study"
    )
    envs, agents = _labelled(envs, "env", name_of), _labelled(agents, "agent", _agent_name)
    if baseline is not None and baseline not in list(agents):
        raise SettingsError(
            f"the baseline {baseline!r} is no agent: {suggest(str(baseline), agents)}"
        )
    if not isinstance(tensorboard, bool):
        raise SettingsError(f"tensorboard is true or false, not {tensorboard!r}")
    if tensorboard:
        import_extra("tensorboard", "tensorboard")
    budgets, cells = _budgets(steps, list(agents)), []
    seeds = _seeds(seeds, len(envs) * len(agents))
    for env, agent in product(envs, agents):
        chosen = {**shared, "steps": budgets.get(agent), **envs[env], **agents[agent]}
        parts = chosen.pop("env"), chosen.pop("agent"), chosen.pop("eval_env", None)
        settings = validate(Settings, chosen)
        if settings.steps == 0 or settings.eval_episodes == 0:
            raise SettingsError("a study needs steps and eval_episodes of at least 1")
        cells.append(Cell(env, agent, *parts, {name: getattr(settings, name) for name in SETTINGS}))
    return Design(cells, seeds, baseline, tensorboard)


def _labelled(given: Any, role: str, name: Callable[[Any], str]) -> dict[str, dict[str, Any]]:
    """One, a list, or a mapping from labels, as each label's settings with `role` among them."""
    if isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        pairs = [(None, one) for one in (given if isinstance(given, list | tuple) else [given])]
    if not pairs:
        raise SettingsError(f"a study needs at least one {role}")
    entries: dict[str, dict[str, Any]] = {}
    for label, one in pairs:
        entry = dict(one) if isinstance(one, Mapping) else {role: one}
        label = entry.pop("label", label)
        _check_keys(entry, [role, "label", *SHARED], f"of the {role} {label or entry.get(role)!r}")
        if entry.setdefault(role, label) is None:
            raise SettingsError(f"an entry of {role}s has no {role!r}")
        label = name(entry[role]) if label is None else str(label)
        if label in entries:
            raise SettingsError(f"two {role}s are called {label!r}: give each its own label")
        entries[label] = entry
    return entries


def _agent_name(agent: Any) -> str:
    parts = agent if isinstance(agent, list | tuple) else [agent]
    return "+".join(getattr(part, "__name__", str(part)) for part in parts)


def _check_keys(given: Iterable[str], known: list[str], where: str) -> None:
    for key in given:
        if key not in known:
            raise SettingsError(f"unknown setting {key!r} {where}: {suggest(str(key), known)}")


def _budgets(steps: Any, agents: list[str]) -> Mapping[str, Any]:
    if isinstance(steps, Mapping):
        _check_keys(steps, agents, "in steps")
        return steps
    each = steps if isinstance(steps, list | tuple) else [steps]
    if len(each) not in (1, len(agents)):
        raise SettingsError(f"steps has {len(each)} budgets, for {len(agents)} agents")
    return dict(zip(agents, each if len(each) > 1 else each * len(agents), strict=True))


def _seeds(given: Any, cells: int) -> list[int]:
    seeds = range(min(int(given), MOST_RUNS + 1)) if isinstance(given, Integral) else given
    listed = hasattr(seeds, "__len__")
    if listed and len(seeds) * cells > MOST_RUNS:
        raise SettingsError(
            f"a study has {MOST_RUNS:,} runs at most: split it, or take fewer seeds"
        )
    if not (listed and len(seeds) and all(isinstance(s, Integral) and int(s) >= 0 for s in seeds)):
        raise SettingsError(f"seeds is a count above 0 or a list of whole numbers, not {given!r}")
    if len(set(seeds)) < len(seeds):
        raise SettingsError("a seed is listed twice, and its run would count twice")
    return [int(seed) for seed in seeds]
