"""The Muon optimiser (Jordan et al., 2024), for networks whose updates are dear."""

from collections.abc import Sequence

import torch
from torch import Tensor

from worldmodel.core.networks import Adam

MOMENTUM = 0.9
QUINTIC = 3.4445, -4.7750, 2.0315
"""The Newton-Schulz coefficients of the paper."""


class Muon:
    """Moves a matrix equally far in all the directions of its gradient. Adam moves the `others`.

    Torch's own works in bfloat16, which most CPUs emulate slowly, and takes no kernels.
    """

    persists = ("_means", "_adam")

    def __init__(self, matrices: Sequence[Tensor], others: Sequence[Tensor]) -> None:
        self._matrices, self._adam = list(matrices), Adam(others)
        self._means = [torch.zeros_like(matrix) for matrix in matrices]

    def descend(self, loss: Tensor, rate: float, decay: float) -> None:
        slopes = torch.autograd.grad(loss, self._matrices + self._adam.weights)
        self._adam.step(slopes[len(self._matrices) :], rate)
        with torch.no_grad():
            for matrix, mean, slope in zip(self._matrices, self._means, slopes, strict=False):
                ahead = slope.lerp(mean.lerp_(slope, 1 - MOMENTUM), MOMENTUM).flatten(1)
                size = 0.3 * max(ahead.shape) ** 0.5  # about that of Adam's step
                matrix.mul_(1 - rate * decay).sub_(level(ahead).view_as(matrix), alpha=rate * size)


def level(matrix: Tensor) -> Tensor:
    """The matrix with its singular values all brought near 1."""
    if len(matrix) > matrix.shape[1]:
        return level(matrix.T).T.contiguous()
    a, b, c = QUINTIC
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(4):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix
