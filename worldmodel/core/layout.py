"""What the columns of a state or action vector mean."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True, eq=False)
class Layout:
    """A float64 vector: numbers first, in the environment's own units, then category indices."""

    low: np.ndarray
    """Each number's lower bound, which may be infinite."""
    high: np.ndarray
    whole: np.ndarray
    """Which numbers take whole values only."""
    sizes: tuple[int, ...] = ()
    """How many values each category has."""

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
