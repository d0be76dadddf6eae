"""How the pixel model's outputs for each cell become the next frame, and how they are scored.

Outputs are (B, futures, outputs × cells), and frames (B, 1, size × cells).
"""

import torch
from torch import Tensor
from torch.nn.functional import softplus

STAY = 4.0
"""The log-odds with which an untrained model takes a cell to stay as it is."""
SHARPNESS = 2.0
FOREGROUND = 4.0
"""Missing a thing costs this much more than making one up, or a small one would fade away."""


class Bits:
    """A grid: each bit has odds, and takes the likelier value. All chance is in the latent."""

    outputs = 1
    """For each number of a cell."""
    drift = 0.0
    """How often training goes on from the model's own frame. A grid's is exact or plain wrong."""
    practice = 1
    """A factor on the updates in a round."""

    @staticmethod
    def _logits(outputs: Tensor, before: Tensor) -> Tensor:
        return outputs + (2 * STAY * before - STAY)

    def paint(self, outputs: Tensor, before: Tensor) -> Tensor:
        return (self._logits(outputs, before) > 0).float()

    def loss(self, outputs: Tensor, before: Tensor, after: Tensor) -> Tensor:
        """(B, futures)"""
        return softplus(self._logits(outputs, before) * (1 - 2 * after)).sum(-1)


class Shades:
    """A picture: each pixel has a new shade, and a gate that lets it replace the old one."""

    outputs = 2
    drift = 0.5
    practice = 2

    def paint(self, outputs: Tensor, before: Tensor) -> Tensor:
        shade, gate = outputs.chunk(2, -1)
        return torch.lerp(before, shade, (gate - STAY / 2).sigmoid())

    def loss(self, outputs: Tensor, before: Tensor, after: Tensor) -> Tensor:
        weight = SHARPNESS * (1 + FOREGROUND * after.abs().clamp(max=1))
        return ((self.paint(outputs, before) - after).square() * weight).sum(-1)
