"""Gaussian-process regression, which makes more of a few hundred rewards than a network can."""

import math

import torch
from torch import Tensor

from worldmodel.core.networks import Adam

MOST_POINTS = 256
"""A fit costs their cube."""
UPDATES = 40
RATE = 0.25
LEAST_NOISE, ROUNDING = 1e-5, 1e-10


class Kernel:
    """The sum of a line, a parabola in each input, a full quadratic, and a Matérn 5/2 process.

    Each input has its own relevance to each of the four. These maximise the marginal likelihood,
    which drops the inputs that a reward does not depend on: usually most of them.
    """

    persists = ("points", "weights", "relevance", "strength")

    def __init__(self, inputs: int, device: str) -> None:
        self.points = torch.zeros(0, inputs, dtype=torch.float64, device=device)
        self.weights = self.points.new_zeros(0, 1)
        self.relevance, self.strength = self.points.new_zeros(4, inputs), self.points.new_zeros(())

    def fit(self, inputs: Tensor, targets: Tensor) -> None:
        self.points, targets = inputs.double(), targets.double()[:, None]
        log_relevance = torch.full_like(self.relevance, -math.log(inputs.shape[1]) / 2 - 0.5)
        log_sizes = log_relevance.new_tensor([0.0, -2.0])
        adam = Adam([log_relevance.requires_grad_(), log_sizes.requires_grad_()])
        for done in range(UPDATES):
            relevance, (strength, noise) = log_relevance.exp(), (2 * log_sizes).exp()
            covariance = self._covariance(self.points, relevance, strength)
            covariance = (
                covariance + (noise + LEAST_NOISE + ROUNDING * covariance.diagonal()).diag()
            )
            with torch.no_grad():
                precision = torch.cholesky_inverse(torch.linalg.cholesky(covariance))
                self.weights = precision @ targets
                # The slope of the negative log-likelihood, at a fraction of autograd's cost.
                slope = torch.addmm(precision, self.weights, self.weights.T, beta=0.5, alpha=-0.5)
            self.relevance, self.strength = relevance.detach(), strength.detach()
            pace = min(1, 2 * (1 - done / UPDATES))
            adam.descend((slope * covariance).sum() + relevance.sum(), RATE * pace)

    def _covariance(self, inputs: Tensor, relevance: Tensor, strength: Tensor) -> Tensor:
        """(B, points)"""
        points, (local, *others) = self.points, relevance
        line, parabola, pair = (each.square() for each in others)
        gaps = torch.cdist(inputs * local, points * local, 2, "use_mm_for_euclid_dist") * 5**0.5
        matern = (1 + gaps + gaps.square() / 3) * (-gaps).exp()
        parabolas = inputs.square() * (parabola / 4) @ points.square().T
        pairs = (1 + inputs * pair @ points.T).square()
        return inputs * line @ points.T + parabolas + pairs + strength * matern

    def __call__(self, inputs: Tensor) -> Tensor:
        """(B, 1)"""
        covariance = self._covariance(inputs.double(), self.relevance, self.strength)
        return (covariance @ self.weights).float()
