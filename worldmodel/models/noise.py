"""The noise in the world: how large it is in each place, and what shape it has."""

import numpy as np
import torch
from torch import Tensor

from worldmodel.core.networks import MLP

LEAST = 0.01
"""No change is fitted more finely than this share of its spread."""
WILDEST = 5.0
"""A residual beyond this many deviations is mostly the model's own blunder, so it is cut."""


class Noise:
    """A network predicts the size. Real residuals of a similar size supply the shape.

    They carry the correlations, skew and stillness that a Gaussian would lose. It must be shown
    residuals on held-out data, since those on fitted data are too small.
    """

    persists = ("network", "typical", "calm", "shocks", "loudness", "drifts")

    def __init__(self, inputs: int, numbers: int, generator: torch.Generator) -> None:
        self.network = MLP([inputs, 32, 32, numbers], generator, smooth=True)
        self.typical = torch.ones(numbers, device=generator.device)
        self.calm = self.typical.clone()
        self.shocks, self.drifts = self.typical.new_zeros(2, 1, numbers)
        self.loudness = self.typical.new_zeros(1)

    def deviation(self, inputs: Tensor) -> Tensor:
        return self.network(inputs).clamp(max=2).exp() + LEAST

    @staticmethod
    def loss(deviation: Tensor, squared_residuals: Tensor) -> Tensor:
        return (deviation.log() + 0.5 * squared_residuals / deviation.square()).sum()

    def keep(self, inputs: Tensor, residuals: Tensor, centred: np.ndarray) -> None:
        """In the `centred` columns, noise of any size will have a mean of zero."""
        deviation = self.deviation(inputs)
        self.typical = residuals.square().mean(0).sqrt() + LEAST
        self.calm = deviation.median(0).values
        self.loudness, order = deviation.log().sum(1).sort()
        self.shocks = (residuals / deviation)[order].clamp(-WILDEST, WILDEST)
        means = self.shocks.unfold(0, self._window, 1).mean(-1)
        self.drifts = torch.zeros_like(means)
        self.drifts[:, centred] = means[:, centred]

    @property
    def _window(self) -> int:
        """How many residuals count as being of a similar size."""
        return min(len(self.shocks), max(32, len(self.shocks) // 16))

    def excess(self, deviation: Tensor) -> Tensor:
        """The variance beyond three times the usual deviation."""
        return (deviation.square() - 9 * self.calm.square()).clamp_(min=0)

    def sample(self, deviation: Tensor, luck: Tensor) -> Tensor:
        """One draw for each row, picked by the large random integers in `luck`."""
        rank = torch.searchsorted(self.loudness, deviation.log().sum(1)) - self._window // 2
        first = rank.clamp_(0, len(self.drifts) - 1)
        return (self.shocks[first + luck % self._window] - self.drifts[first]) * deviation
