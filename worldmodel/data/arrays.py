"""Transitions as arrays by name, in memory or in an `.npz` file."""

import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from worldmodel.core.spaces import Spaces, describe, rebuild
from worldmodel.core.transitions import Transitions
from worldmodel.data.columns import Table, role_of
from worldmodel.errors import DataError

MOST_BYTES = 4 * 10**9
"""Of the arrays in one file, unpacked."""


def to_arrays(data: Transitions[np.ndarray], spaces: Spaces) -> dict[str, np.ndarray]:
    following = spaces.observations.split(data.next_state)
    arrays = {
        "episode": data.first.cumsum() - 1,
        **spaces.observations.split(data.state),
        **spaces.actions.split(data.action),
        "reward": data.reward.copy(),
        **{f"next_{name}": array for name, array in following.items()},
        "terminated": data.terminated.copy(),
        "truncated": data.truncated.copy(),
    }
    if not (data.mask.all() and data.next_mask.all()):
        arrays.update(action_mask=data.mask.copy(), next_action_mask=data.next_mask.copy())
    return arrays


def flatten(name: str, value: Any, size: int | None = None) -> Iterator[tuple[str, np.ndarray]]:
    """The columns of an array, or of dicts and tuples of arrays, with names such as `action.0`.

    A tuple holds the parts of a space, unless it has one item for each of `size` rows.
    """
    if isinstance(value, tuple) and len(value) != size:
        value = dict(enumerate(value))
    elif isinstance(value, list | tuple) and value and isinstance(value[0], Mapping | tuple):
        keys = value[0] if isinstance(value[0], Mapping) else range(len(value[0]))
        value = {key: [row[key] for row in value] for key in keys}
    if isinstance(value, Mapping):
        for key, part in value.items():
            yield from flatten(f"{name}.{key}", part, size)
    else:
        array = np.atleast_1d(value)
        for index in np.ndindex(array.shape[1:]):
            yield ".".join(map(str, (name, *index))), array[:, *index]


def from_arrays(arrays: Any, spaces: Spaces | None = None) -> Table:
    """`arrays` is anything with `keys` and items by name: a dict, or a data frame."""
    values = {str(name): arrays[name] for name in arrays.keys()}  # noqa: SIM118
    rewards = next((value for name, value in values.items() if role_of(name)[0] == "reward"), None)
    size = None if rewards is None else np.size(rewards)
    columns: dict[str, np.ndarray] = {}
    for name, value in values.items():
        try:
            columns.update(flatten(name, value, size))
        except (LookupError, TypeError, ValueError) as error:
            raise DataError(f"the rows of {name} are not all of one shape") from error
    if len(lengths := {len(column): name for name, column in columns.items()}) > 1:
        counts = ", ".join(f"{name} has {length:,}" for length, name in lengths.items())
        raise DataError(f"each array needs one row for each step, but {counts}")

    def numbers(name: str) -> np.ndarray:
        column = columns[name]
        try:
            return column if column.dtype.kind in "biuf" else column.astype(float)
        except (TypeError, ValueError) as error:
            raise DataError(f"{name} is not numeric: {error}") from error

    return Table(columns, numbers, "row {}".format, spaces)


def read_npz(path: Path) -> Table:
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size > MOST_BYTES:
            raise ValueError(f"it unpacks to more than {MOST_BYTES / 1e9:g} GB")
        with np.load(path, allow_pickle=False) as file:
            arrays = dict(file)
        stored = arrays.pop("spaces", None)
        spaces = None if stored is None else Spaces(*map(rebuild, json.loads(stored.item())))
    except (
        OSError,
        EOFError,
        MemoryError,
        TypeError,
        ValueError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise DataError(f"cannot read {path}: {error}") from error
    return from_arrays(arrays, spaces)


def write_npz(file: BinaryIO, data: Transitions[np.ndarray], spaces: Spaces) -> None:
    stored = json.dumps([describe(spaces.observation_space), describe(spaces.action_space)])
    arrays: dict[str, Any] = {**to_arrays(data, spaces), "spaces": np.array(stored)}
    np.savez_compressed(file, **arrays)
