"""Frames are large, so each is kept once, and transitions hold only its number."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from worldmodel.core.layout import Layout

FIRST_BYTES = 2**30
FIRST_FRAMES = 2**17
"""Room is reserved generously: it takes no memory until it is used, and growing means copying."""


def pick(table: Any, rows: Any) -> Any:
    """`table[rows]`, which torch would copy byte by byte, ten times slower."""
    return table.index_select(0, rows) if isinstance(table, Tensor) else table[rows]


def with_room(table: np.ndarray, used: int, needed: int) -> np.ndarray:
    """`table` if it has the rows `needed`, or else a copy of its `used` rows with twice that."""
    if needed <= len(table):
        return table
    grown = np.zeros((2 * needed, *table.shape[1:]), table.dtype)
    grown[:used] = table[:used]
    return grown


class Stacks:
    """A column of states, each put together from frames when it is read. Arrays or tensors.

    The last `tail` of each row's numbers name no frame, and are part of the state as they are.
    """

    def __init__(self, frames: Any, numbers: Any, tail: int) -> None:
        self.frames, self.numbers, self.tail = frames, numbers, tail
        self._count = numbers.shape[1] - tail

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self._count * self.frames.shape[1] + self.tail

    def __getitem__(self, rows: Any) -> Any:
        if isinstance(rows, slice):
            return Stacks(self.frames, self.numbers[rows], self.tail)
        if isinstance(rows, tuple):
            return np.asarray(self)[rows]
        numbers = self.numbers[rows]
        frames = pick(self.frames, numbers[..., : self._count].reshape(-1))
        frames = frames.reshape(*numbers.shape[:-1], self.shape[1] - self.tail)
        if not self.tail:
            return frames
        xp: Any = torch if isinstance(frames, Tensor) else np
        tail = xp.asarray(numbers[..., self._count :], dtype=frames.dtype)
        return xp.concatenate([frames, tail], axis=-1)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[np.arange(len(self))], dtype)


class Album:
    def __init__(self, observations: Layout) -> None:
        room = FIRST_BYTES // (observations.width * observations.dtype.itemsize)
        self._frames = np.zeros((min(room, FIRST_FRAMES), observations.width), observations.dtype)
        self._size = 0

    def keep(self, states: np.ndarray, following: np.ndarray, first: np.ndarray) -> np.ndarray:
        """Add the frames of some steps. Returns each step's last; its first is the one before."""
        numbers = self._size - 1 + np.cumsum(1 + first)
        size = self._size + len(first) + int(first.sum())
        self._frames = with_room(self._frames, self._size, size)
        self._frames[numbers], self._frames[numbers[first] - 1] = following, states[first]
        self._size = size
        return numbers

    def show(self, numbers: np.ndarray, tail: int) -> Stacks:
        return Stacks(self._frames[: self._size], numbers, tail)
