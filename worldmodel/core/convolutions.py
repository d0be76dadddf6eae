"""Convolutions with the channels last in memory, where a CPU runs them fastest."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from worldmodel.core.networks import MLP

WIDEST_VIEW = 12
"""Strided layers shrink a picture until it is no wider than this."""


def draw_layer(shape: Sequence[int], generator: torch.Generator, gain: float = 1) -> list[Tensor]:
    """Weights (outputs, ...) and a bias, at the scale that keeps a ReLU's signal alive."""
    bound = gain * math.sqrt(3 / math.prod(shape[1:]))
    weight = torch.empty(*shape, device=generator.device).uniform_(-1, 1, generator=generator)
    return [(weight * bound).requires_grad_(), weight.new_zeros(shape[0], requires_grad=True)]


def convolve(cells: Tensor, layer: Sequence[Tensor], stride: int = 1, pad: int = 1) -> Tensor:
    """`layer` is weights (outputs, 3, 3, channels) and a bias."""
    weight, bias = layer
    return functional.conv2d(cells, weight.movedim(3, 1), bias, stride, pad)


class ConvNet(MLP):
    """A perceptron behind convolutions, which its members share.

    Each row of the input is a flattened array of `shape`, followed by `sizes[0]` other features.
    """

    def __init__(
        self,
        shape: tuple[int, int, int],
        sizes: Sequence[int],
        generator: torch.Generator,
        members: int = 0,
    ) -> None:
        self._shape, (rows, columns, channels), kernels = shape, shape, []
        while max(rows, columns) > WIDEST_VIEW:
            kernels += draw_layer((32, 3, 3, channels), generator)
            rows, columns, channels = (rows + 1) // 2, (columns + 1) // 2, 32
        kernels += draw_layer((16, 3, 3, channels), generator)
        self._pad = int(min(rows, columns) < 3)
        seen = 16 * (rows - 2 + 2 * self._pad) * (columns - 2 + 2 * self._pad)
        super().__init__([seen + sizes[0], *sizes[1:]], generator, members)
        self.weights[:0], self._first = kernels, len(kernels)

    def __call__(self, inputs: Tensor) -> Tensor:
        size, last = math.prod(self._shape), self._first - 2
        cells = inputs[:, :size].unflatten(1, self._shape).movedim(3, 1)
        for at in range(0, last, 2):
            cells = convolve(cells, self.weights[at : at + 2], stride=2).relu_()
        cells = convolve(cells, self.weights[last : last + 2], pad=self._pad).relu_()
        seen, others = cells.movedim(1, 3).flatten(1), inputs[:, size:]
        return super().__call__(torch.cat([seen, others], 1) if others.numel() else seen)
