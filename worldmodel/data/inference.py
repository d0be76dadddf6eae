"""Spaces for a log that comes without any."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from worldmodel.errors import DataError

FEW = 32
"""Whole numbers that span no more values than this are categories."""
MOST_CATEGORIES = 1_000_000


@dataclass(frozen=True)
class Column:
    name: str
    values: np.ndarray
    kind: str | None
    """What the user said that it holds: "numbers" or "categories"."""


def infer(columns: Mapping[str, Column], role: str) -> gym.Space:
    """The space of observations or of actions, from their columns by part."""
    return _nest({tuple(part.split(".")[1:]): each for part, each in columns.items()}, role, True)


def _nest(columns: dict[tuple[str, ...], Column], role: str, whole: bool) -> gym.Space:
    if (shape := _shape(list(columns))) is not None:
        ordered = [columns[tuple(map(str, index))] for index in np.ndindex(shape)]
        return _leaf(ordered, shape, role, alone=whole and not shape)
    if () in columns:
        raise DataError(f"{columns[()].name!r} is both a column and a group of columns")
    groups: dict[str, dict[tuple[str, ...], Column]] = {}
    for (key, *rest), column in columns.items():
        groups.setdefault(key, {})[tuple(rest)] = column
    parts = {key: _nest(group, role, False) for key, group in groups.items()}
    positions = [str(index) for index in range(len(parts))]
    if set(parts) == set(positions):
        return spaces.Tuple([parts[key] for key in positions])
    return spaces.Dict(parts)


def _shape(paths: list[tuple[str, ...]]) -> tuple[int, ...] | None:
    """The shape of the array whose every index is in `paths`, if there is one."""
    if len(set(map(len, paths))) > 1 or not all(key.isdecimal() for path in paths for key in path):
        return None
    shape = tuple(max(map(int, keys)) + 1 for keys in zip(*paths, strict=True))
    if math.prod(shape) != len(paths):
        return None
    return shape if {tuple(map(str, at)) for at in np.ndindex(shape)} == set(paths) else None


def _leaf(columns: list[Column], shape: tuple[int, ...], role: str, alone: bool) -> gym.Space:
    finite = [column.values[np.isfinite(column.values)] for column in columns]
    low, high = (
        np.array([end(values) if len(values) else 0 for values in finite], float).reshape(shape)
        for end in (np.min, np.max)
    )
    if any(_holds_numbers(column) for column in columns):
        if role == "action":  # beyond what was logged, nothing is known
            return spaces.Box(low.astype(np.float32), high.astype(np.float32), shape)
        return spaces.Box(-np.inf, np.inf, shape, np.float64)
    start = low if role == "action" else np.minimum(low, 0)
    sizes = high - start + 1
    for column, size in zip(columns, sizes.ravel(), strict=True):
        gaps = role == "action" and len(np.unique(column.values)) < size
        doubtful = column.kind is None and (gaps or (size > FEW and not alone))
        if doubtful or size > MOST_CATEGORIES:
            raise DataError(
                f"{column.name!r} holds whole numbers that span {size:,.0f} values, which may be "
                f"amounts or categories: give the {role}_space, or list it in columns under "
                "numbers or categories"
            )
    if shape:
        return spaces.MultiDiscrete(sizes.astype(int), start=start.astype(int))
    return spaces.Discrete(int(sizes), start=int(start))


def _holds_numbers(column: Column) -> bool:
    return column.kind == "numbers" if column.kind else column.values.dtype.kind == "f"
