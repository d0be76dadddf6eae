"""What can be wrong with transitions that come from a file."""

from collections.abc import Iterator
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from worldmodel.core.spaces import Codec, Spaces, beyond
from worldmodel.core.transitions import Transitions

CHECKED_AT_ONCE = 2**22


class Fault(NamedTuple):
    row: int
    cause: str


def first_fault(data: Transitions[np.ndarray], spaces: Spaces) -> Fault | None:
    rows = max(1, CHECKED_AT_ONCE // spaces.observations.layout.width)
    for start in range(0, len(data.reward), rows):
        some = data.map(itemgetter(slice(start, start + rows)))
        if fault := min(_faults(some, spaces), default=None):
            return Fault(start + fault.row, fault.cause)
    return None


def _faults(data: Transitions[np.ndarray], spaces: Spaces) -> Iterator[Fault]:
    yield from _outside(data.state, spaces.observations)
    yield from _outside(data.next_state, spaces.observations, "next_")
    yield from _outside(data.action, spaces.actions, bounded=True)
    for row in np.flatnonzero(~np.isfinite(data.reward))[:1]:
        yield Fault(int(row), f"reward is {data.reward[row]}")
    if width := spaces.actions.layout.mask_width:
        allowed = data.mask | (data.action != np.arange(width))
        for row in np.flatnonzero(~allowed.all(axis=1))[:1]:
            yield Fault(int(row), "action_mask forbids the action that was taken")
        for row in np.flatnonzero(~data.next_mask.any(axis=1))[:1]:
            yield Fault(int(row), "next_action_mask allows no action")


def _outside(
    vectors: np.ndarray, codec: Codec, prefix: str = "", bounded: bool = False
) -> Iterator[Fault]:
    """Observations may stray from their bounds, as real ones often do. Actions may not."""
    layout = codec.layout
    if vectors.dtype == np.uint8 and not layout.sizes:
        return
    numbers, indices = np.split(vectors, [layout.numbers], axis=1)
    bad_numbers = ~np.isfinite(numbers) | (bounded and beyond(layout, numbers))
    if layout.dtype == np.uint8:
        bad_numbers |= numbers != numbers.round().clip(0, 255)
    good_indices = (indices >= 0) & (indices < layout.sizes) & (indices == indices.round())
    for row, place in np.argwhere(np.hstack([bad_numbers, ~good_indices]))[:1]:
        name, value = codec.column_names[place], vectors[row, place] + codec.starts[place]
        fault = f", which is not in {codec.space}" if np.isfinite(value) else ""
        yield Fault(int(row), f"{prefix}{name} is {value:g}{fault}")
