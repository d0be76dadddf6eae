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
NEGLIGIBLE = 0.002
"""A Matérn part that varies less than this, in the targets' units, is not worth its cost."""


def _matern(here: Tensor, there: Tensor) -> Tensor:
    gaps = torch.cdist(5**0.5 * here, 5**0.5 * there, compute_mode="use_mm_for_euclid_dist")
    return torch.addcmul(1 + gaps, gaps, gaps, value=1 / 3) * (-gaps).exp()


def _covariance(points: Tensor, relevance: Tensor, strength: Tensor) -> Tensor:
    local, line, parabola, pair = points * relevance[:, None]
    terms = torch.cat([line, parabola * points / 2], 1)
    return terms @ terms.T + (1 + pair @ pair.T).square() + strength * _matern(local, local)


class Kernel:
    """The sum of a line, a parabola in each input, a full quadratic, and a Matérn 5/2 process.

    Each input has its own relevance to each of the four. These maximise the marginal likelihood,
    which drops the inputs that a reward does not depend on: usually most of them.
    """

    persists = ("constant", "slopes", "curvature", "nearness", "centers", "heights")

    def __init__(self, device: str) -> None:
        empty = torch.zeros(6, 0, dtype=torch.float64, device=device)
        self.constant, self.slopes, self.curvature, self.nearness, self.centers, self.heights = (
            empty
        )

    def fit(self, inputs: Tensor, targets: Tensor) -> None:
        points, targets = inputs.double(), targets.double()
        log_relevance = points.new_full((4, points.shape[1]), -math.log(points.shape[1]) / 2 - 0.5)
        log_sizes = points.new_tensor([0.0, -2.0])
        adam = Adam([log_relevance.requires_grad_(), log_sizes.requires_grad_()])
        for done in range(UPDATES):
            relevance, (strength, noise) = log_relevance.exp(), (2 * log_sizes).exp()
            covariance = _covariance(points, relevance, strength)
            noises = noise + LEAST_NOISE + ROUNDING * covariance.diagonal()
            with torch.no_grad():
                root = torch.linalg.cholesky(covariance + noises.diag())
                precision = torch.cholesky_inverse(root)
                weights = precision @ targets
                # The slope of the negative log-likelihood, at a fraction of autograd's cost.
                slope = torch.addr(precision, weights, weights, beta=0.5, alpha=-0.5)
            loss = (slope * covariance).sum() + slope.diagonal() @ noises + relevance.sum()
            adam.descend(loss, RATE * min(1, 2 * (1 - done / UPDATES)))
        self._fold(points, weights, relevance.detach(), strength.detach())

    def _fold(self, points: Tensor, weights: Tensor, relevance: Tensor, strength: Tensor) -> None:
        """Sum the polynomial parts over the points, which makes predictions cheap."""
        self.nearness, (line, parabola, pair) = relevance[0], relevance[1:].square()
        self.slopes = (line + 2 * pair) * (weights @ points)
        self.curvature = (points * pair).T * weights @ (points * pair)
        self.curvature += (parabola / 4 * (weights @ points.square())).diag()
        self.centers, self.heights = points * self.nearness, strength * weights
        self.constant, rest = weights.sum(), _matern(self.centers, self.centers) @ self.heights
        if rest.std(correction=0) < NEGLIGIBLE:
            self.constant, self.heights = self.constant + rest.mean(), self.heights[:0]

    def __call__(self, inputs: Tensor) -> Tensor:
        """(B, 1)"""
        points = inputs.double()
        means = self.constant + (torch.addmm(self.slopes, points, self.curvature) * points).sum(1)
        if len(self.heights):
            means = means + _matern(points * self.nearness, self.centers) @ self.heights
        return means.float()[:, None]
