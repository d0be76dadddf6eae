"""Finite stand-ins for states and actions, for the methods that keep tables."""

import copy
import itertools
import math

import numpy as np

from worldmodel.core.layout import Layout
from worldmodel.core.transitions import Transitions

MOST_CHOICES = 4096
MOST_GRID_DIMENSIONS = 6


class Choices:
    """Every action, numbered. A continuous action is offered at a few evenly spaced levels."""

    def __init__(self, actions: Layout) -> None:
        self._sizes = np.array(self.sizes(actions))
        levels = [
            *map(np.linspace, actions.low, actions.high, self._sizes),
            *map(np.arange, actions.sizes),
        ]
        self.vectors = np.array(list(itertools.product(*levels)), float)
        self._low = self.vectors[0]
        self._gap = np.array([level[1] - level[0] if np.ptp(level) else 1.0 for level in levels])
        self._strides = len(self.vectors) // np.cumprod(self._sizes)

    @staticmethod
    def sizes(actions: Layout) -> list[int]:
        levels = {1: 7, 2: 5}.get(int((~actions.whole).sum()), 3)
        spans = np.where(actions.whole, actions.high - actions.low + 1, levels)
        return [*map(int, spans), *actions.sizes]

    @classmethod
    def count(cls, actions: Layout) -> int:
        return math.prod(cls.sizes(actions))

    def __len__(self) -> int:
        return len(self.vectors)

    def index(self, actions: np.ndarray) -> np.ndarray:
        """The number of the choice nearest to each action."""
        return np.rint((actions - self._low) / self._gap).astype(np.int64) @ self._strides

    def allowed(self, masks: np.ndarray) -> np.ndarray:
        """Masks over the choices, where an action space that has no masks allows them all."""
        return masks if masks.shape[-1] else np.ones((*masks.shape[:-1], len(self)), bool)


class Cells:
    """Numbers the states that have been met, so that memory follows what was seen.

    Continuous numbers fall into the bins of a grid that spans the data.
    """

    persists = ("_low", "_gap", "_bins", "keys")
    _keys: np.ndarray

    def __init__(self, states: Layout) -> None:
        self._continuous = np.flatnonzero(~states.whole)
        self._low, self._gap = np.zeros(self.dimensions), np.ones(self.dimensions)
        self._bins = 1
        self._states, self._width = states, states.width
        self.keys = np.empty((0, self._width), np.int64)

    @property
    def dimensions(self) -> int:
        return len(self._continuous)

    def __len__(self) -> int:
        return len(self._numbers)

    @property
    def keys(self) -> np.ndarray:
        if len(self._keys) != len(self):
            self._keys = np.frombuffer(b"".join(self._numbers), np.int64).reshape(-1, self._width)
        return self._keys

    @keys.setter
    def keys(self, keys: np.ndarray) -> None:
        self._numbers = {key.tobytes(): number for number, key in enumerate(keys)}
        self._keys = keys

    @property
    def centers(self) -> np.ndarray:
        """A state for each cell."""
        states = self.keys.astype(float)
        states[:, self._continuous] = self._low + (states[:, self._continuous] + 0.5) * self._gap
        return states

    def copy(self) -> "Cells":
        twin = copy.copy(self)
        twin._numbers = dict(self._numbers)
        return twin

    def span(self, states: np.ndarray, cells: float) -> None:
        """Forget all cells, and lay a grid of about `cells` over the range of `states`."""
        numbers = states[:, self._continuous]
        self._bins = max(2, round(cells ** (1 / max(1, self.dimensions))))
        self._low, extent = numbers.min(axis=0), np.ptp(numbers, axis=0)
        self._gap = np.where(extent > 0, extent, 1.0) / self._bins
        self.keys = self.keys[:0]

    def refine(self, data: Transitions[np.ndarray]) -> None:
        """Span the data with a grid that has four steps to a cell."""
        self.span(np.concatenate([data.state, data.next_state]), len(data.reward) / 4)

    def add_all(self, most: int) -> None:
        """Add every cell there could be, unless there are more than `most`."""
        states = self._states
        lows = [*np.where(states.whole, states.low, 0), *[0] * len(states.sizes)]
        sizes = [*np.where(states.whole, states.high - states.low + 1, self._bins), *states.sizes]
        if math.prod(map(float, sizes)) <= most:
            indices = np.indices([int(size) for size in sizes]).reshape(len(sizes), -1).T
            self.keys = indices + np.array(lows, np.int64)

    def nearest(self, state: np.ndarray) -> int:
        """The cell of `state`, or the most similar one that has been met."""
        (key,) = self._keys_of(state[None])
        if key in self._numbers:
            return self._numbers[key]
        gaps = np.abs(self.keys - np.frombuffer(key, np.int64))
        numbers = self._states.numbers
        return int((gaps[:, :numbers].sum(1) + (gaps[:, numbers:] > 0).sum(1)).argmin())

    def find(self, states: np.ndarray) -> np.ndarray:
        """The cell of each state, or -1 where it was never met."""
        return np.array([self._numbers.get(key, -1) for key in self._keys_of(states)], np.int64)

    def add(self, states: np.ndarray) -> np.ndarray:
        """The cell of each state, which is new if it was never met."""
        known = self._numbers
        return np.array([known.setdefault(k, len(known)) for k in self._keys_of(states)], np.int64)

    def _keys_of(self, states: np.ndarray) -> list[bytes]:
        if self.dimensions:
            states, position = states.copy(), (states[:, self._continuous] - self._low) / self._gap
            states[:, self._continuous] = position.clip(0, self._bins - 1)
        keys = np.asarray(states).astype(np.int64, order="C")
        return keys.view(f"V{8 * self._width}").ravel().tolist()

    def jitter(self, states: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Move each state by up to half a bin. On average, its cell then interpolates the grid."""
        moved = states.copy()
        moved[:, self._continuous] += (
            rng.uniform(-0.5, 0.5, (len(states), self.dimensions)) * self._gap
        )
        return moved
