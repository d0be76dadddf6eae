"""A log as named columns, and the role that each of them plays."""

import difflib
import logging
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from worldmodel.core.spaces import Spaces
from worldmodel.errors import DataError, suggest

log = logging.getLogger(__name__)

Roles = Mapping[str, str | Sequence[str]]
"""For a role such as "action", the name of its column, or the names of its columns."""

ALIASES = {
    "observation": "observations obs state states",
    "action": "actions",
    "reward": "rewards",
    "next_observation": "next_observations next_obs next_state next_states",
    "terminated": "terminations terminal terminals",
    "truncated": "truncations timeout timeouts",
    "episode": "episodes episode_id",
    "action_mask": "action_masks",
    "next_action_mask": "next_action_masks",
}
KINDS = "numbers", "categories"
"""Not roles: these say how to take columns of whole numbers, where the spaces are inferred."""

_ROLE_OF = {name: role for role, names in ALIASES.items() for name in [role, *names.split()]}


@dataclass(frozen=True)
class Table:
    """What every source of data is read into."""

    columns: Mapping[str, Any]
    """Sequences of one length."""
    numbers: Callable[[str], np.ndarray]
    """A column as numbers. Only a column that is used need be numeric."""
    place: Callable[[int], str]
    """Where a row is, in words."""
    spaces: Spaces | None = None


def tidy(name: str) -> str:
    """A name without the differences that typing it can make."""
    return re.sub(r"[\s_-]+", "_", name.strip().lower())


def role_of(name: str) -> tuple[str | None, str]:
    """The role that a column's name gives it, and the rest: `obs.speed` has the part `.speed`."""
    head, dot, part = re.sub(r"^([^.]+)_(\d+)$", r"\1.\2", name.strip()).partition(".")
    return _ROLE_OF.get(tidy(head)), dot + part


def listed(names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def find(name: str, names: Sequence[str]) -> dict[str, str]:
    """The column called `name`, or the columns `name.0` and on, by the part that follows it."""
    wanted, depth = tidy(name), name.count(".") + 1
    pieces = {column: column.split(".") for column in names}
    return {
        "".join(f".{piece}" for piece in parts[depth:]): column
        for column, parts in pieces.items()
        if tidy(".".join(parts[:depth])) == wanted
    }


def assign(names: Sequence[str], given: Roles) -> dict[str, dict[str, str]]:
    """For each role, its columns by part. The one column of a role has the part ""."""
    for key in given:
        if key not in (*ALIASES, *KINDS):
            raise DataError(f"unknown role {key!r}: {suggest(key, [*ALIASES, *KINDS])}")
    roles = {role: named(listed(given[role]), names) for role in given if role in ALIASES}
    for role in "observation", "action_mask":
        following = [f"next_{name}" for name in listed(given.get(role, []))]
        if f"next_{role}" not in roles and any(find(name, names) for name in following):
            roles[f"next_{role}"] = named(following, names)
        if role in given and len(roles.get(f"next_{role}", ())) == len(roles[role]):
            roles[f"next_{role}"] = dict(
                zip(roles[role], roles[f"next_{role}"].values(), strict=True)
            )

    settled, used = set(roles), {name for parts in roles.values() for name in parts.values()}
    unused = []
    for name in (name for name in names if name not in used):
        found, part = role_of(name)
        if found is None or found in settled:
            unused.append(name)
        elif (rival := roles.setdefault(found, {}).setdefault(part, name)) != name:
            raise DataError(f"both {rival!r} and {name!r} could be {found}: say which in columns")
    _check(roles, unused)
    if unused:
        log.warning("these columns are left out: %s", ", ".join(unused))
    return roles


def named(wanted: list[str], names: Sequence[str]) -> dict[str, str]:
    parts: dict[str, str] = {}
    for name in wanted:
        if not (found := find(name, names)):
            raise DataError(f"there is no column {name!r}: {suggest(name, names)}")
        label = f".{name}" if len(wanted) > 1 else ""
        parts.update({label + part: column for part, column in found.items()})
    return parts


def _check(roles: dict[str, dict[str, str]], unused: list[str]) -> None:
    for role in "observation", "action", "reward":
        if not roles.get(role):
            raise DataError(
                f"no column is called {role}: rename one, or say in columns which it is, "
                f"among {', '.join(unused) or 'none'}"
            )
    for role in "reward", "terminated", "truncated", "episode":
        if len(roles.get(role, ())) > 1:
            raise DataError(f"{role} must be one column, not {len(roles[role])}")
    for name in unused:
        if tidy(name) in ("done", "dones") and "terminated" not in roles:
            raise DataError(
                f"{name!r} does not tell an ending from a time limit: say in columns whether "
                "it is terminated or truncated"
            )
        for role in {"terminated", "truncated", "episode"} - set(roles):
            if difflib.get_close_matches(tidy(name), [role], cutoff=0.85):
                raise DataError(f"is {name!r} meant to be {role}? Rename it, or say so in columns")
