"""Frames as convolutional networks read them, and back."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from worldmodel.core.layout import Layout
from worldmodel.core.sampling import survey

CELLS_ACROSS = 21
"""A frame that is much wider than this is cut into patches, so that it costs no more."""
SURVEYED = 256


class Planes:
    """A frame becomes (rows, columns, size) float32: `size` numbers for each cell or patch.

    A grid's codes have no order, so they are spelled out as bits. A picture's shades are taken
    from its background, the median picture, which leaves what moves on a field of zeros.
    """

    persists = ("background", "scale", "darkest", "brightest")

    def __init__(self, observations: Layout, device: str, stacked: int = 1) -> None:
        assert observations.frame
        self._stack = slice(stacked * observations.width)
        self.frame = frame = observations.frame
        self._width, self._whole = observations.width, observations.whole.all()
        across = max(frame.rows, frame.columns) / CELLS_ACROSS
        self.patch = max(1, round(across)) if frame.bits else math.ceil(across)
        self.rows, self.columns = (math.ceil(n / self.patch) for n in (frame.rows, frame.columns))
        self.size = frame.channels * max(frame.bits, 1) * self.patch**2
        self._low, self._high = torch.tensor(observations.bounds[:, frame.place], device=device)
        self._least = float(self._low.min()) if frame.bits else 0.0
        self._shifts = torch.arange(frame.bits, dtype=torch.uint8, device=device)
        self.background, self.scale = torch.zeros_like(self._low, dtype=torch.float32), 1.0
        self.darkest, self.brightest = 0.0, 1.0

    def fit(self, states: np.ndarray) -> None:
        if not self.frame.bits:
            shades = survey(states, SURVEYED)[:, self.frame.place]
            self.background = self.background.new_tensor(
                np.quantile(shades, 0.5, 0, method="lower")
            )
            self.darkest, self.brightest = float(shades.min()), float(shades.max())
            self.scale = (self.brightest - self.darkest) / 2 or 1.0

    def __call__(self, states: Tensor) -> Tensor:
        """(B, frames, rows, columns, size), with the latest frame first."""
        frame, patch = self.frame, self.patch
        values = states[:, self._stack].unflatten(1, (-1, self._width))[..., frame.place]
        if not frame.bits:
            values = (values.float() - self.background) / self.scale
        elif self._least:
            values = values - self._least
        if frame.channels_first:
            cells = values.unflatten(2, (-1, frame.rows, frame.columns)).movedim(2, 4)
        else:
            cells = values.unflatten(2, (frame.rows, frame.columns, -1))
        if frame.bits > 1:
            cells = (cells.byte()[..., None] >> self._shifts & 1).flatten(4)
        if patch > 1:
            cells = functional.pad(cells, (0, 0, 0, -frame.columns % patch, 0, -frame.rows % patch))
            cells = cells.unflatten(3, (-1, patch)).unflatten(2, (-1, patch)).transpose(3, 4)
        return cells.flatten(4).float()

    def values(self, cells: Tensor) -> Tensor:
        """The way back, from one frame's cells: (B, the frame's columns), within their bounds."""
        frame, patch = self.frame, self.patch
        if patch > 1:
            cells = cells.unflatten(3, (patch, patch, -1)).transpose(2, 3)
            cells = cells.flatten(3, 4).flatten(1, 2)[:, : frame.rows, : frame.columns]
        if frame.bits > 1:
            cells = cells.unflatten(3, (-1, frame.bits)) @ 2.0**self._shifts
        values = (cells.movedim(3, 1) if frame.channels_first else cells).flatten(1)
        if frame.bits:
            values = values + self._least
        else:
            values = (values * self.scale + self.background).clamp(self.darkest, self.brightest)
        values = values.clamp(self._low.float(), self._high.float())
        return values.round() if self._whole else values
