"""An ensemble that predicts the next observation, and tells noise from its own ignorance."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from worldmodel.core.features import Features, gumbel_like
from worldmodel.core.networks import MLP, Adam
from worldmodel.core.protocols import Task
from worldmodel.tune import T

MEMBERS = 4
MARGIN = T("margin", 0.25)
"""Predictions may leave the range of the data by this share of it."""
LEAST_NOISE = T("ln", 0.01)
"""No change is fitted more finely than this share of its spread."""


class Errors(NamedTuple):
    """Each column's squared error, as a share of what always guessing the mean would give."""

    fitted: Tensor
    held_out: Tensor


class Dynamics:
    """Numbers are predicted by their change, and categories by their probabilities.

    Member k never trains on every transition whose index is k modulo MEMBERS. So each
    transition has an honest, held-out residual, while the ensemble wastes none. A second
    network learns the size of those residuals: that is the noise. Where members differ by
    more, the model is ignorant.
    """

    persists = ("members", "noise", "changes", "shocks", "loudness", "typical_noise", "middle", "reach", "low", "high", "adam")

    def __init__(self, task: Task, inputs: int, generator: torch.Generator) -> None:
        self.layout = layout = task.history.observations
        self.task, self.numbers = task, layout.numbers
        hidden = T("mh", 64) if inputs + layout.features <= 32 else 128
        self.members = MLP([inputs, hidden, hidden, layout.features], generator, MEMBERS, True)
        self.noise = MLP([inputs, 32, 32, layout.numbers], generator, smooth=True)
        self.adam = Adam(self.members.weights + self.noise.weights)
        self.changes = Features(layout, task.device)
        self.shocks = torch.zeros(1, layout.numbers, device=task.device)
        self.loudness = torch.zeros(1, device=task.device)
        self.typical_noise = torch.ones(layout.numbers, device=task.device)
        self.low, self.high = task.tensor(layout.low), task.tensor(layout.high)
        self.middle, self.reach = torch.zeros_like(self.low), torch.ones_like(self.low)
        self._whole = task.tensor(layout.whole) if layout.whole.any() else None
        self._member = torch.arange(MEMBERS, device=task.device)[:, None]

    def calibrate(self, observations: np.ndarray, next_observations: np.ndarray) -> None:
        """Take scales and ranges from the data."""
        seen = np.concatenate([observations, next_observations])[:, : self.numbers]
        low, high, tensor = seen.min(axis=0), seen.max(axis=0), self.task.tensor
        margin = (high - low) * MARGIN
        self.middle = tensor((low + high) / 2)
        self.reach = tensor(np.where(low < high, (high - low) / 2, np.inf))
        self.low = tensor(np.maximum(low - margin, self.layout.low))
        self.high = tensor(np.minimum(high + margin, self.layout.high))
        self.changes.fit(self._changes(observations, next_observations))

    def _changes(self, observations: np.ndarray, next_observations: np.ndarray) -> np.ndarray:
        return next_observations - observations * (np.arange(self.layout.width) < self.numbers)

    def targets(self, observations: np.ndarray, next_observations: np.ndarray) -> Tensor:
        return self.changes(self.task.tensor(self._changes(observations, next_observations)))

    def _deviation(self, inputs: Tensor) -> Tensor:
        return self.noise(inputs).clamp(max=2).exp() + LEAST_NOISE

    def _held_out(self, outputs: Tensor, rows: Tensor) -> Tensor:
        return outputs[rows % MEMBERS, torch.arange(len(rows), device=rows.device)]

    def loss(self, inputs: Tensor, targets: Tensor, rows: Tensor) -> Tensor:
        """The negative log-likelihood of the transitions numbered `rows`."""
        outputs, deviation = self.members(inputs), self._deviation(inputs)
        squares = (outputs - targets)[..., : self.numbers].square()
        # Halfway between plain and noise-weighted squares: hard regions count less, but count.
        losses = (squares * (0.5 / self.typical_noise ** T("beta", 1.0) / deviation.detach() ** (2 - T("beta", 1.0)))).sum(-1)
        if T("nu", 0):
            losses = ((squares / (T("nu", 0) * deviation.detach().square())).log1p() * (T("nu", 0) + 1) / 2).sum(-1)
        for logits, truth in zip(*map(self.changes.categories, (outputs, targets)), strict=True):
            losses = losses - (logits.log_softmax(-1) * truth).sum((-2, -1))
        misses = self._held_out(squares.detach(), rows)
        noise_loss = (deviation.log() + 0.5 * misses / deviation.square()).sum()
        if T("nnu", 0):
            noise_loss = (deviation.log() + (T("nnu", 0) + 1) / 2 * (misses / deviation.square() / T("nnu", 0)).log1p()).sum()
        return ((losses * (self._member != rows % MEMBERS)).sum() + noise_loss) / len(rows)

    def _expectations(self, outputs: Tensor) -> Tensor:
        if not self.layout.sizes:
            return outputs
        chances = [logits.softmax(-1).flatten(-2) for logits in self.changes.categories(outputs)]
        return torch.cat([outputs[..., : self.numbers], *chances], -1)

    def _by_column(self, squares: Tensor) -> Tensor:
        sums = [category.sum(-1) for category in self.changes.categories(squares)]
        return torch.cat([squares[..., : self.numbers], *sums], -1)

    @torch.no_grad()
    def misses(self, inputs: Tensor, targets: Tensor, rows: Tensor) -> Tensor:
        """(B,): each transition's held-out squared error."""
        expected = self._held_out(self._expectations(self.members(inputs)), rows)
        return self._by_column((expected - targets).square()).mean(-1)

    @torch.no_grad()
    def review(self, inputs: Tensor, targets: Tensor, rows: Tensor) -> Errors:
        """Measure the errors, and keep the held-out residuals to sample noise from."""
        residuals = targets - self._expectations(self.members(inputs))
        unseen = self._held_out(residuals, rows)
        numeric = unseen[:, : self.numbers]
        self.typical_noise = numeric.square().mean(0).sqrt() + LEAST_NOISE
        deviation = self._deviation(inputs)
        self.loudness, order = deviation.log().sum(1).sort()
        self.shocks = (numeric / deviation)[order]
        baseline = self._by_column(targets.var(0, correction=0))
        baseline = torch.where(baseline > 0, baseline, 1.0)
        held_out = self._by_column(unseen.square().mean(0)) / baseline
        overall = self._by_column(residuals.square().mean((0, 1))) / baseline
        return Errors((MEMBERS * overall - held_out) / (MEMBERS - 1), held_out)

    def sample(
        self, inputs: Tensor, observations: Tensor, generator: torch.Generator
    ) -> tuple[Tensor, Tensor]:
        """Next observations, each from a random member, and the doubt about each."""
        outputs, numbers = self.members(inputs), self.numbers
        draws = torch.randint(2**31, (2, len(inputs)), generator=generator, device=inputs.device)
        drawn = self._held_out(outputs, draws[0])
        # Real residuals carry the noise's shape and correlations, which a Gaussian would lose.
        deviation = self._deviation(inputs)
        window = min(len(self.shocks), max(32, len(self.shocks) // T("win", 16)))
        rank = torch.searchsorted(self.loudness, deviation.log().sum(1)) - window // 2
        similar = rank.clamp_(0, len(self.shocks) - window) + draws[1] % window
        drawn[:, :numbers].addcmul_(self.shocks[similar].clamp(-T("clip", 5), T("clip", 5)), deviation)
        if self.layout.sizes:
            drawn[:, numbers:] += gumbel_like(drawn[:, numbers:], generator)
        following = self.changes.vectors(drawn)
        moved = following[:, :numbers].add_(observations[:, :numbers]).clamp_(self.low, self.high)
        if self._whole is not None:
            moved.copy_(torch.where(self._whole, moved.round(), moved))
        return following, self._doubt(outputs, deviation, moved)

    def _doubt(self, outputs: Tensor, deviation: Tensor, numbers: Tensor) -> Tensor:
        """How far the members differ beyond the noise, and how far the data was left behind."""
        expected = self._expectations(outputs)
        variance = (expected - expected.mean(0)).square_().sum(0) / (MEMBERS - 1)
        variance[:, : self.numbers].addcmul_(deviation, deviation, value=-1).clamp_(min=0)
        doubt = (variance.sum(1) / self.layout.width).sqrt_()
        if self.numbers:
            # Members can agree out there, since they all carry on in a straight line.
            outside = ((numbers - self.middle).abs_() / self.reach).amax(1).float()
            doubt += (outside - 1).clamp_(min=0) * (T("out", 0.5) / (2 * MARGIN))
        return doubt.clamp_(max=2)
