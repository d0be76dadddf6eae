"""Real transitions, in the order in which they happened."""

from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from worldmodel.core.layout import Layout

Array = TypeVar("Array")


class Transitions(NamedTuple, Generic[Array]):
    """Columns of equal length: numpy arrays or tensors. States and actions follow a `Layout`.

    Where observations hold a frame, the two columns of states are put together as they are read.
    """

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
    state, mask = (states.dtype, (states.width,)), ("?", (actions.mask_width,))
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


def ages(first: np.ndarray) -> np.ndarray:
    """How many steps of its episode came before each step."""
    steps = np.arange(len(first))
    return steps - np.maximum.accumulate(steps * first)
