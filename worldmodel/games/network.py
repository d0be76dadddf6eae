"""A convolutional policy and value for a board."""

import math

import torch
from torch import Tensor
from torch.nn.functional import linear

from worldmodel.core.convolutions import convolve
from worldmodel.games.rules import Rules

CHANNELS, BLOCKS, HIDDEN = 24, 2, 64
"""Small, since on a CPU more games teach more than a larger network does."""
FLAT_CHANNELS = 128
"""For a game with no board, where each convolution comes down to a dense layer."""


class BoardNetwork:
    """Residual blocks, then a dense layer that sees the whole board.

    Each player's positions enter by channels of their own, so the first layer can tell "mine"
    from "yours" however the rules lay out their planes. Everything is kept channels last, which
    is how a CPU convolves fastest.
    """

    persists = ("weights",)

    def __init__(self, rules: Rules, generator: torch.Generator) -> None:
        self.rules = rules
        side, channels = (3, CHANNELS) if rules.cells > 1 else (1, FLAT_CHANNELS)
        square = channels, side, side, channels
        # Each layer's shape and first gain. Blocks start as the identity, and outputs at 0.
        layers = [
            ((channels, side, side, 2 * (rules.shape[0] + 1)), 2.0),
            *[(square, 1.0), (square, 0.0)] * BLOCKS,
            ((HIDDEN, rules.cells * channels), 1.0),
            ((rules.actions + 1, HIDDEN), 0.0),
            *[((1, channels), 0.0)] * rules.moves_are_cells,
        ]
        # A bias for each cell tells the convolutions where on the board they are.
        self.weights = [torch.zeros(*rules.shape[1:], channels, requires_grad=True)]
        for shape, gain in layers:
            weight = gain * torch.randn(shape, generator=generator) / math.prod(shape[1:]) ** 0.5
            self.weights += [weight.requires_grad_(), torch.zeros(shape[0], requires_grad=True)]

    def __call__(self, positions: Tensor) -> tuple[Tensor, Tensor]:
        """Logits (B, actions), and values (B,) from -1 to 1 for the player to move."""
        layers = zip(self.weights[1::2], self.weights[2::2], strict=True)

        def onward(planes: Tensor) -> Tensor:
            return convolve(planes, next(layers), pad=int(self.rules.cells > 1))

        x = onward(self._planes(positions)).add_(self.weights[0].permute(2, 0, 1)).relu_()
        for _ in range(BLOCKS):
            x = onward(onward(x).relu_()).add_(x).relu_()
        cells = x.permute(0, 2, 3, 1).flatten(1, 2)
        outputs = linear(linear(cells.flatten(1), *next(layers)).relu_(), *next(layers))
        if self.rules.moves_are_cells:  # what is learned about one cell then holds for all
            outputs[:, : self.rules.cells] += linear(cells, *next(layers))[..., 0]
        return outputs[:, :-1], outputs[:, -1].tanh()

    def _planes(self, positions: Tensor) -> Tensor:
        count, (planes, rows, columns) = len(positions), self.rules.shape
        second = positions[:, -2, None, None, None]
        seen = positions.new_empty(count, planes + 1, rows, columns)
        seen[:, :-1] = positions[:, :-2].view(count, planes, rows, columns)
        seen[:, -1] = positions[:, -1, None, None]
        both = torch.cat([seen * (1 - second), seen * second], 1)
        return both.contiguous(memory_format=torch.channels_last)
