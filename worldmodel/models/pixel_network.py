"""The network of the pixel model: from frames and an action to a few whole futures."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import linear

from worldmodel.core.convolutions import convolve, draw_layer

FUTURES = 6
"""The values of the latent variable."""
CHANNELS = 32
RELAYED = 4
"""Channels of each cell that reach every other cell, through the overview."""
OVERVIEW = 96


class Understanding(NamedTuple):
    """What is known before the latent is drawn."""

    cells: Tensor
    """(B, CHANNELS, cells)"""
    overview: Tensor
    """(B, OVERVIEW)"""
    outcomes: Tensor
    """(B, FUTURES, outcomes)"""


class PixelNetwork:
    """Convolutions see what is near. Between them, one dense layer sees the whole frame, for
    what acts at a distance: a view that turns, an edge that wraps around, a fleet that reverses.

    Args:
        shape: (rows, columns, size) of the input, with its frames side by side in each cell.
        context: how many other features come with it, such as the action's.
        painted: outputs for each cell.
        outcomes: outputs for the whole step.
        depth: convolutions after the overview.
    """

    persists = ("weights",)

    def __init__(
        self,
        shape: tuple[int, int, int],
        context: int,
        painted: int,
        outcomes: int,
        depth: int,
        generator: torch.Generator,
    ) -> None:
        rows, columns, size = shape
        relayed, kernel = rows * columns * RELAYED, (CHANNELS, 3, 3, CHANNELS)
        shapes = {
            "stem": ((CHANNELS, size), 1.5),
            "told": ((CHANNELS, context), 0.5),
            "gated": ((CHANNELS, context), 0.5),
            "near": (kernel, 1.0),
            "relay": ((RELAYED, CHANNELS), 1.0),
            "gather": ((OVERVIEW, relayed + CHANNELS + context), 0.7),
            "scatter": ((relayed, OVERVIEW), 0.3),
            "broadcast": ((CHANNELS, OVERVIEW), 0.1),
            "heard": ((CHANNELS, RELAYED), 0.5),
            **{f"far{level}": (kernel, 1.0) for level in range(depth)},
            "summary": ((OVERVIEW, OVERVIEW + CHANNELS + context), 1.0),
            # One row of each serves all the futures, so that a rare one need only learn its quirk.
            "outcomes": (((FUTURES + 1) * outcomes, OVERVIEW), 0.1),
            "brushes": (((FUTURES + 1) * painted, CHANNELS), 0.3),
        }
        self._layers = {name: draw_layer(s, generator, gain) for name, (s, gain) in shapes.items()}
        self.weights = [weight for layer in self._layers.values() for weight in layer]
        self._depth = depth

    def split_weights(self) -> tuple[list[Tensor], list[Tensor]]:
        """The matrices of the hidden layers, and all else."""
        ends = "told", "gated", "outcomes", "brushes"
        hidden = [layer[0] for name, layer in self._layers.items() if name not in ends]
        return hidden, [each for each in self.weights if not any(each is one for one in hidden)]

    def _for_each_future(self, name: str) -> list[Tensor]:
        parts = (weight.unflatten(0, (FUTURES + 1, -1)) for weight in self._layers[name])
        return [part[:1] + part[1:] for part in parts]

    def __call__(self, cells: Tensor, context: Tensor) -> Understanding:
        layers, (batch, rows, columns, _) = self._layers, cells.shape
        told = linear(context, *layers["told"])[..., None, None]
        stem = (linear(cells, *layers["stem"]).movedim(3, 1) + told).relu_()
        near = convolve(stem, layers["near"]).relu_()

        relayed = linear(near.movedim(1, 3), *layers["relay"]).flatten(1)
        overview = linear(torch.cat([relayed, _peaks(near), context], 1), *layers["gather"]).relu_()
        news = linear(overview, *layers["scatter"]).view(batch, rows, columns, RELAYED)
        everywhere = linear(overview, *layers["broadcast"])[..., None, None]
        # A product, so that an action can choose among the moves that a thing might make.
        gates = 1 + linear(context, *layers["gated"])[..., None, None]
        cells = torch.addcmul(everywhere, near, gates).add_(
            linear(news, *layers["heard"]).movedim(3, 1)
        )

        for level in range(self._depth):
            skipped = stem if level == self._depth - 1 else near
            cells = convolve(cells, layers[f"far{level}"]).add_(skipped).relu_()
        summary = linear(torch.cat([overview, _peaks(cells), context], 1), *layers["summary"])
        summary = summary.relu_()
        weight, bias = self._for_each_future("outcomes")
        outcomes = linear(summary, weight.flatten(0, 1), bias.flatten()).unflatten(1, (FUTURES, -1))
        return Understanding(cells.flatten(2).float(), summary.float(), outcomes.float())

    def paint(self, cells: Tensor, futures: Tensor | None = None) -> Tensor:
        """(B, futures, painted × cells): for every future, or for one of each row."""
        weight, bias = self._for_each_future("brushes")
        if futures is None:
            weight, bias = weight.flatten(0, 1).expand(len(cells), -1, -1), bias.flatten()
        else:
            weight, bias = weight[futures], bias[futures]
        painted = torch.baddbmm(bias[..., None], weight, cells)
        return painted.view(len(cells), FUTURES if futures is None else 1, -1)


def _peaks(cells: Tensor) -> Tensor:
    """Each channel's highest value: whether something happens, wherever it is."""
    return torch.max_pool2d(cells, cells.shape[2:]).flatten(1)
