"""Real transitions, in the order in which they happened."""

from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from worldmodel.core.layout import Layout

Array = TypeVar("Array")


class Transitions(NamedTuple, Generic[Array]):
    """Columns of equal length: numpy arrays or tensors. States and actions follow a `Layout`."""

    state: Array
    action: Array
    reward: Array
    next_state: Array
    terminated: Array
    """The task ended: nothing counts after this step."""
    truncated: Array
    """A time limit cut the episode: values carry on through this step."""
    first: Array
    """This step does not follow on from the one before it."""
    mask: Array
    """The actions allowed in `state`, shape (N, mask_width)."""
    next_mask: Array

    def map(self, function: Callable[[Array], Any]) -> "Transitions[Any]":
        return Transitions(*map(function, self))


def record_type(states: Layout, actions: Layout) -> np.dtype:
    """One transition as a fixed-size record, in memory and on disk."""
    state, mask = ("<f8", (states.width,)), ("?", (actions.mask_width,))
    number, flag, action = ("<f8", ()), ("?", ()), ("<f8", (actions.width,))
    kinds = Transitions(state, action, number, state, flag, flag, flag, mask, mask)
    return np.dtype([(name, *kind) for name, kind in kinds._asdict().items()], align=True)


def pack(data: Transitions[np.ndarray], kind: np.dtype) -> np.ndarray:
    records = np.zeros(len(data.reward), kind)
    for name, column in data._asdict().items():
        records[name] = column
    return records


def columns(records: np.ndarray) -> Transitions[np.ndarray]:
    return Transitions(*(records[name] for name in Transitions._fields))


class Replay:
    """Every real transition so far. None is ever dropped: they are too dear."""

    def __init__(self, states: Layout, actions: Layout) -> None:
        self._records = np.zeros(256, record_type(states, actions))
        self._size = 0

    def __len__(self) -> int:
        return self._size

    @property
    def records(self) -> np.ndarray:
        return self._records[: self._size]

    @property
    def data(self) -> Transitions[np.ndarray]:
        return columns(self.records)

    def extend(self, records: np.ndarray) -> None:
        size = self._size + len(records)
        if size > len(self._records):
            grown = np.zeros(2 * size, self._records.dtype)
            grown[: self._size] = self.records
            self._records = grown
        self._records[self._size : size] = records
        self._size = size
