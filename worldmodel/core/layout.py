"""What the columns of a state or action vector mean."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

FLOAT64 = np.dtype("<f8")


@dataclass(frozen=True)
class Frame:
    """The part of an observation that is a grid or a picture."""

    start: int
    """Its first column."""
    rows: int
    columns: int
    channels: int
    channels_first: bool
    bits: int
    """How many it takes to write one of a grid's codes. A picture has shades instead, and 0."""
    beside: int = 0
    """How many features the observation has beside it."""

    @property
    def size(self) -> int:
        return self.rows * self.columns * self.channels

    @property
    def place(self) -> slice:
        return slice(self.start, self.start + self.size)


@dataclass(frozen=True, eq=False)
class Layout:
    """A vector: numbers first, in the environment's own units, then category indices."""

    low: np.ndarray
    """Each number's lower bound, which may be infinite."""
    high: np.ndarray
    whole: np.ndarray
    """Which numbers take whole values only."""
    sizes: tuple[int, ...] = ()
    """How many values each category has."""
    frame: Frame | None = None
    dtype: np.dtype = FLOAT64
    """A vector with a frame is made of bytes, if every column fits one."""

    @classmethod
    def of_categories(cls, *sizes: int) -> "Layout":
        return cls(np.empty(0), np.empty(0), np.empty(0, bool), sizes)

    @classmethod
    def join(cls, parts: "list[Layout]") -> "Layout":
        parts = [cls.of_categories(), *parts]
        return cls(
            np.concatenate([part.low for part in parts]),
            np.concatenate([part.high for part in parts]),
            np.concatenate([part.whole for part in parts]),
            tuple(size for part in parts for size in part.sizes),
        )

    @cached_property
    def numbers(self) -> int:
        return len(self.low)

    @cached_property
    def width(self) -> int:
        return self.numbers + len(self.sizes)

    @cached_property
    def features(self) -> int:
        """The width with each category written one-hot."""
        return self.numbers + sum(self.sizes)

    @cached_property
    def count(self) -> float:
        """How many different vectors there are: infinite if any number is continuous."""
        spans = np.where(self.whole, self.high - self.low + 1, math.inf)
        return math.prod(map(float, [*spans, *self.sizes]))

    @cached_property
    def bounds(self) -> np.ndarray:
        """(2, width): the least and the greatest value of each column."""
        sizes = np.array(self.sizes)
        return np.array([np.append(self.low, 0 * sizes), np.append(self.high, sizes - 1)])

    @cached_property
    def whole_columns(self) -> np.ndarray:
        """(width,): the whole numbers, and every category."""
        return np.append(self.whole, np.ones(len(self.sizes), bool))

    @cached_property
    def beside_frame(self) -> np.ndarray:
        """The columns that are no part of a frame."""
        return np.delete(np.arange(self.width), self.frame.place if self.frame else [])

    def only(self, columns: np.ndarray) -> "Layout":
        numbers = columns[columns < self.numbers]
        sizes = tuple(self.sizes[at - self.numbers] for at in columns[len(numbers) :])
        return Layout(self.low[numbers], self.high[numbers], self.whole[numbers], sizes)

    @cached_property
    def mask_width(self) -> int:
        """The length of an action mask. Only a single choice can be masked."""
        return self.sizes[0] if self.width == len(self.sizes) == 1 else 0

    def sample(self, rng: np.random.Generator, mask: np.ndarray) -> np.ndarray:
        """A uniformly random action, among those that the mask allows."""
        if self.mask_width:
            allowed = np.flatnonzero(mask)
            return np.array([allowed[rng.integers(len(allowed))]], float)
        margin = self.whole / 2
        numbers = rng.uniform(self.low - margin, self.high + margin)
        categories = rng.integers(np.array(self.sizes, int))
        return np.concatenate([np.where(self.whole, numbers.round(), numbers), categories])
