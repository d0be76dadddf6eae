"""Gaussian-process regression, which makes more of a few hundred steps than a network can."""

import math

import torch
from torch import Tensor

from worldmodel.core.networks import Adam

MOST_POINTS = 256
"""A fit costs their cube."""
MOST_INPUTS = 1024
"""A prediction costs their square."""
MOST_ROWS = 4096
"""The most that a fit should be shown. They also suffice to measure an error on."""
UPDATES = 40
RATE = 0.25
LEAST_NOISE, ROUNDING = 1e-5, 1e-10
NEGLIGIBLE = 0.002
"""A Matérn part that varies less than this, in the targets' units, is not worth its cost."""


def _matern(here: Tensor, there: Tensor) -> Tensor:
    gaps = torch.cdist(5**0.5 * here, 5**0.5 * there, compute_mode="use_mm_for_euclid_dist")
    return torch.addcmul(1 + gaps, gaps, gaps, value=1 / 3) * (-gaps).exp()


def _covariance(here: Tensor, there: Tensor, relevance: Tensor, strength: Tensor) -> Tensor:
    local, (line, parabola, pair) = relevance[0], relevance[1:].square()
    polynomial = here * line @ there.T + here.square() * (parabola / 4) @ there.square().T
    polynomial = polynomial + (1 + here * pair @ there.T).square()
    return polynomial + strength * _matern(here * local, there * local)


@torch.enable_grad()
def _likeliest(points: Tensor, targets: Tensor, thrift: float) -> tuple[Tensor, Tensor, Tensor]:
    """The relevances (4, inputs), the variance of the Matérn part, and that of the noise."""
    log_relevance = points.new_full((4, points.shape[1]), -math.log(points.shape[1]) / 2 - 0.5)
    log_sizes = points.new_tensor([0.0, -2.0])
    adam = Adam([log_relevance.requires_grad_(), log_sizes.requires_grad_()])
    for done in range(UPDATES):
        relevance, (strength, noise) = log_relevance.exp(), (2 * log_sizes).exp()
        covariance = _covariance(points, points, relevance, strength)
        noises = noise + LEAST_NOISE + ROUNDING * covariance.diagonal()
        with torch.no_grad():
            precision = torch.cholesky_inverse(torch.linalg.cholesky(covariance + noises.diag()))
            weights = precision @ targets
            # The slope of the negative log-likelihood, at a fraction of autograd's cost.
            slope = torch.addr(precision, weights, weights, beta=0.5, alpha=-0.5)
        price = relevance.sum() + thrift * (log_relevance / 2).exp().sum()
        loss = (slope * covariance).sum() + slope.diagonal() @ noises + price
        adam.descend(loss, RATE * min(1, 2 * (1 - done / UPDATES)))
    return relevance.detach(), strength.detach(), noises.detach().mean()


class Kernel:
    """The sum of a line, a parabola in each input, a full quadratic, and a Matérn 5/2 process.

    Each input has its own relevance to each of the four. These maximise the marginal likelihood,
    which drops the inputs that a target does not depend on: usually most of them. `thrift` is
    a further price on the root of each relevance.
    """

    persists = ("constant", "slopes", "curvature", "nearness", "centers", "heights")

    def __init__(self, device: str | torch.device, thrift: float) -> None:
        self.thrift = thrift
        empty = torch.zeros(3, 0, dtype=torch.float64, device=device)
        self.constant, self.slopes, self.curvature = empty
        self.nearness, self.centers, self.heights = empty.clone()

    def fit(self, inputs: Tensor, targets: Tensor) -> Tensor:
        """Returns each row's residual, had it been left out. The rows must be in random order.

        The first of them settle the relevances, and carry the curve that is fitted to them all.
        """
        inputs, targets = inputs.double(), targets.double()
        points = inputs[:MOST_POINTS]
        relevance, strength, noise = _likeliest(points, targets[:MOST_POINTS], self.thrift)
        cross = _covariance(inputs, points, relevance, strength)
        variances, directions = torch.linalg.eigh(cross[:MOST_POINTS])
        kept = variances > ROUNDING * variances[-1]
        basis = directions[:, kept] / variances[kept].sqrt()
        features = cross @ basis
        gram = features.T @ features
        gram.diagonal().add_(noise)
        shares = torch.cholesky_solve(features.T, torch.linalg.cholesky(gram))
        weights, leverage = shares @ targets, (features * shares.T).sum(1)
        self._fold(points, basis @ weights, relevance, strength)
        return ((targets - features @ weights) / (1 - leverage).clamp(min=ROUNDING)).float()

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
        """(B,)"""
        points = inputs.double()
        means = self.constant + (torch.addmm(self.slopes, points, self.curvature) * points).sum(1)
        if len(self.heights):
            means = means + _matern(points * self.nearness, self.centers) @ self.heights
        return means.float()
