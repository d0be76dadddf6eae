"""Gaussian processes that stand in for the ensemble where it has mistaken noise for an effect."""

import numpy as np
from torch import Tensor

from worldmodel.models.kernel import MOST_INPUTS, Kernel

MOST_COLUMNS = 4
LEAST_ERROR = 0.05
"""A column that is predicted better than this holds too little noise to mislead a policy."""
THRIFT = 3.0
"""Without it, a kernel keeps one in three of the inputs that do nothing."""


class NoisyColumns:
    """A network credits a rare action with the luck that came with it, and a policy then seeks that
    action out. A Gaussian process drops each input whose effect does not stand out from the noise.
    """

    persists = ("kernels", "columns")

    def __init__(self, device: str) -> None:
        self.kernels = [Kernel(device, THRIFT) for _ in range(MOST_COLUMNS)]
        self.columns = np.zeros(0, int)

    def fit(self, inputs: Tensor, targets: Tensor, residuals: Tensor) -> Tensor:
        """Take each column that does worse in the held-out `residuals`, and return the new ones."""
        errors, residuals = residuals.square().mean(0), residuals.clone()
        taken: list[int] = []
        for column in errors.argsort(descending=True)[:MOST_COLUMNS].tolist():
            if errors[column] > LEAST_ERROR and inputs.shape[1] <= MOST_INPUTS:
                own = self.kernels[len(taken)].fit(inputs, targets[:, column])
                if own.square().mean() < errors[column]:
                    residuals[:, column] = own
                    taken.append(column)
        self.columns = np.array(taken, int)
        return residuals

    def overrule(self, inputs: Tensor, predictions: Tensor) -> None:
        for column, kernel in zip(self.columns, self.kernels, strict=False):
            predictions[:, column] = kernel(inputs)
