"""Vectors as network inputs, free of the environment's units and offsets."""

from itertools import accumulate, groupby

import numpy as np
import torch
from torch import Tensor

from worldmodel.core.layout import Layout


def spread(values: np.ndarray) -> np.ndarray:
    """Each column's scale: its deviation, raised so that a rare value is no huge outlier."""
    extent = np.ptp(values, axis=0)
    return np.where(extent > 0, np.maximum(values.std(axis=0), extent / 10), 1.0)


class Features:
    """Numbers centred and scaled, then categories one-hot, as float32.

    Scaling is done in float64, which keeps the detail of a number with a large offset.
    """

    persists = ("center", "scale")

    def __init__(self, layout: Layout, device: str) -> None:
        self.layout, self._device = layout, device
        self.center = torch.zeros(layout.numbers, dtype=torch.float64, device=device)
        self.scale = torch.ones_like(self.center)
        starts = list(accumulate(layout.sizes, initial=layout.numbers))
        self._starts = torch.tensor(starts[:-1], dtype=torch.int64, device=device)
        self._runs = [(len(list(same)), size) for size, same in groupby(layout.sizes)]

    @classmethod
    def within_bounds(cls, layout: Layout, device: str) -> "Features":
        """For actions: their range becomes -1 to 1."""
        features, half = cls(layout, device), (layout.high - layout.low) / 2
        features._set(layout.low + half, np.where(half > 0, half, 1.0))
        return features

    def fit(self, vectors: np.ndarray) -> None:
        numbers = vectors[:, : self.layout.numbers]
        self._set(numbers.mean(axis=0), spread(numbers))

    def _set(self, center: np.ndarray, scale: np.ndarray) -> None:
        self.center = torch.tensor(center, device=self._device)
        self.scale = torch.tensor(scale, device=self._device)

    def __call__(self, vectors: Tensor) -> Tensor:
        if not self._runs:
            return ((vectors - self.center) / self.scale).float()
        numbers = self.layout.numbers
        features = torch.zeros(len(vectors), self.layout.features, device=self._device)
        if numbers:
            features[:, :numbers] = (vectors[:, :numbers] - self.center) / self.scale
        return features.scatter_(1, vectors[:, numbers:].long() + self._starts, 1.0)

    def categories(self, features: Tensor) -> list[Tensor]:
        """Views (..., categories, size), one for each run of categories of the same size."""
        views, start = [], self.layout.numbers
        for count, size in self._runs:
            views.append(features[..., start : start + count * size].unflatten(-1, (count, size)))
            start += count * size
        return views

    def vectors(self, features: Tensor) -> Tensor:
        """The way back: each category takes the value with the highest score."""
        numbers = torch.addcmul(self.center, features[:, : self.layout.numbers], self.scale)
        categories = [scores.argmax(-1) for scores in self.categories(features)]
        return torch.cat([numbers, *categories], 1) if categories else numbers
