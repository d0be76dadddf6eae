"""The pixel model's ignorance, for far less than the price of several pixel models."""

import torch
from torch import Tensor

from worldmodel.core.networks import MLP
from worldmodel.models.dynamics import DISAGREEMENT_WEIGHT, MEMBERS

SKETCH = 16


class Committee:
    """Small networks that each predict a random sketch of how the frame will change.

    With noise they all settle on its mean, so they differ only where they were not taught.
    """

    persists = ("members", "lens", "usual")

    def __init__(self, inputs: int, frame: int, generator: torch.Generator) -> None:
        self.members = MLP([inputs, 32, SKETCH], generator, MEMBERS)
        with torch.no_grad():
            self.members.weights[-2] *= 10  # they must start out at odds
        self.lens = torch.randn(frame, SKETCH, generator=generator, device=generator.device)
        self.usual = 1.0
        self._member = torch.arange(MEMBERS, device=generator.device)[:, None]

    def loss(self, inputs: Tensor, changes: Tensor, rows: Tensor) -> Tensor:
        """Member k is never shown a transition whose number is k modulo MEMBERS."""
        sketch = changes.flatten(1) @ self.lens
        sketch = sketch / (1 + sketch.square().mean(1, keepdim=True)).sqrt()
        squares = (self.members(inputs.detach()) - sketch).square().mean(2)
        return (squares * (self._member != rows % MEMBERS)).mean()

    def spread(self, inputs: Tensor) -> Tensor:
        outputs = self.members(inputs)
        return (outputs - outputs.mean(0)).square().mean((0, 2)).sqrt()

    @torch.no_grad()
    def calibrate(self, inputs: Tensor) -> None:
        """Take the spread on real steps as no doubt at all."""
        self.usual = self.spread(inputs).quantile(0.9).item() + 1e-6

    def doubt(self, inputs: Tensor) -> Tensor:
        return ((self.spread(inputs) / self.usual - 1) * DISAGREEMENT_WEIGHT).clamp(0, 2)
