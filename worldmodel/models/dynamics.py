"""An ensemble that predicts the next observation, and tells noise from its own ignorance."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from worldmodel.core.features import Features, spread
from worldmodel.core.networks import MLP, Adam
from worldmodel.core.protocols import Task
from worldmodel.core.sampling import gumbel_like
from worldmodel.core.spaces import beyond
from worldmodel.models.noise import Noise
from worldmodel.models.noisy_columns import NoisyColumns

MEMBERS = 4
MARGIN = 0.25
"""Predictions may leave the range of the data by this share of it."""
DISAGREEMENT_WEIGHT = 0.25
"""Amid the data, doubt must stay mild, or a policy never goes where it could be cleared up."""


class Errors(NamedTuple):
    """Each column's squared error, as a share of what always guessing the mean would give."""

    fitted: Tensor
    held_out: Tensor


class Dynamics:
    """Numbers are predicted by their change, and categories by their probabilities.

    Member k is never shown a transition whose index is k modulo MEMBERS. So each transition has
    an honest, held-out residual, while the ensemble wastes none. The size of those residuals
    is the noise. Where members differ by more than that, the model is ignorant.
    """

    persists = (
        *("members", "noisy", "noise", "changes", "adam"),
        *("middle", "reach", "low", "high", "whole", "rounds", "weight"),
    )

    def __init__(self, task: Task, inputs: int, generator: torch.Generator) -> None:
        self.layout = layout = task.history.observations
        self.task, self.numbers = task, layout.numbers
        hidden = 64 if inputs + layout.features <= 24 else 128
        self.members = MLP([inputs, hidden, hidden, layout.features], generator, MEMBERS, True)
        self.noisy, self.noise = NoisyColumns(task.device), Noise(inputs, layout.numbers, generator)
        self.adam = Adam(self.members.weights + self.noise.network.weights)
        self.changes = Features(layout, task.device)
        self.low, self.high = task.tensor(layout.low), task.tensor(layout.high)
        self.middle, self.reach = torch.zeros_like(self.low), torch.ones_like(self.low)
        self.whole, self.rounds = task.tensor(layout.whole), False
        self.weight = torch.zeros(layout.numbers, device=task.device)
        """From a variance in scaled changes to one in scaled observations."""
        self._member = torch.arange(MEMBERS, device=task.device)[:, None]
        self._is_number = torch.arange(layout.width, device=task.device) < layout.numbers

    def calibrate(self, observations: np.ndarray, next_observations: np.ndarray) -> None:
        """Take scales and ranges from the data."""
        seen = np.concatenate([observations, next_observations])[:, : self.numbers]
        low, high, tensor = seen.min(axis=0), seen.max(axis=0), self.task.tensor
        margin = (high - low) * MARGIN
        self.middle = tensor((low + high) / 2)
        self.reach = tensor(np.where(low < high, (high - low) / 2, np.inf))
        # A bound that real observations have crossed is no wall.
        floor = np.where(beyond(self.layout, low), -np.inf, self.layout.low)
        ceiling = np.where(beyond(self.layout, high), np.inf, self.layout.high)
        self.low = tensor(np.maximum(low - margin, floor))
        self.high = tensor(np.minimum(high + margin, ceiling))
        # Flags and counts often come as floats. Left to drift, they would be unlike any data.
        whole = self.layout.whole | (seen == seen.round()).all(axis=0)
        self.whole, self.rounds = tensor(whole), bool(whole.any())
        self.changes.fit((next_observations - observations)[:, : self.numbers])
        self.weight = (self.changes.scale / tensor(spread(seen))).square().float()

    def targets(self, observations: Tensor, next_observations: Tensor) -> Tensor:
        return self.changes(next_observations - observations * self._is_number)

    def _one_member_each(self, outputs: Tensor, rows: Tensor) -> Tensor:
        """For transitions numbered `rows`, this is the member that held each out."""
        return outputs[rows % MEMBERS, torch.arange(len(rows), device=rows.device)]

    def loss(self, inputs: Tensor, targets: Tensor, rows: Tensor) -> Tensor:
        """The negative log-likelihood of the transitions numbered `rows`."""
        outputs, deviation = self.members(inputs), self.noise.deviation(inputs)
        squares = (outputs - targets)[..., : self.numbers].square()
        # Halfway between plain and noise-weighted squares: hard regions count less, but count.
        losses = (squares * (0.5 / self.noise.typical / deviation.detach())).sum(-1)
        for logits, truth in zip(*map(self.changes.categories, (outputs, targets)), strict=True):
            losses = losses - (logits.log_softmax(-1) * truth).sum((-2, -1))
        noise_loss = self.noise.loss(deviation, self._one_member_each(squares.detach(), rows))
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
        expected = self._one_member_each(self._expectations(self.members(inputs)), rows)
        return self._by_column((expected - targets).square()).mean(-1)

    @torch.no_grad()
    def review(self, inputs: Tensor, targets: Tensor, rows: Tensor) -> Errors:
        """Measure the members' errors on shuffled rows, and keep residuals to sample noise from."""
        residuals = targets - self._expectations(self.members(inputs))
        unseen = self._one_member_each(residuals, rows)
        left = self.noisy.fit(inputs, targets, unseen[:, : self.numbers])
        self.noise.keep(inputs, left, centred=self.noisy.columns)
        baseline = self._by_column(targets.var(0, correction=0))
        baseline = torch.where(baseline > 0, baseline, 1.0)
        held_out = self._by_column(unseen.square().mean(0)) / baseline
        overall = self._by_column(residuals.square().mean((0, 1))) / baseline
        return Errors((MEMBERS * overall - held_out) / (MEMBERS - 1), held_out)

    def sample(
        self, inputs: Tensor, observations: Tensor, generator: torch.Generator
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Next observations, each from a random member, with their doubt and their jolt."""
        outputs, numbers = self.members(inputs), self.numbers
        draws = torch.randint(2**31, (2, len(inputs)), generator=generator, device=inputs.device)
        drawn = self._one_member_each(outputs, draws[0])
        self.noisy.overrule(inputs, drawn)
        with torch.no_grad():
            deviation = self.noise.deviation(inputs)
        drawn[:, :numbers] += self.noise.sample(deviation, draws[1])
        if self.layout.sizes:
            drawn[:, numbers:] += gumbel_like(drawn[:, numbers:], generator)
        following = self.changes.vectors(drawn)
        moved = self._confine(observations[:, :numbers], following[:, :numbers])
        following = torch.cat([moved, following[:, numbers:]], 1) if self.layout.sizes else moved
        jolt = self.noise.excess(deviation) @ self.weight
        return following, self._doubt(outputs, deviation, moved), jolt

    def _confine(self, before: Tensor, change: Tensor) -> Tensor:
        """Clamped and rounded. Gradients pass as if they were not, and so can lead off a wall."""
        numbers, start = change + before, before.detach()
        # What starts out of range goes no further, but has to find its own way back.
        confined = numbers.detach().clamp(self.low.minimum(start), self.high.maximum(start))
        if self.rounds:
            confined = torch.where(self.whole, confined.round(), confined)
        return confined + (numbers - numbers.detach()) if numbers.requires_grad else confined

    def _doubt(self, outputs: Tensor, deviation: Tensor, numbers: Tensor) -> Tensor:
        """How far the members differ beyond the noise, and how far the data was left behind."""
        expected = self._expectations(outputs)
        variance = (expected - expected.mean(0)).square().sum(0) / (MEMBERS - 1)
        variance[:, : self.numbers].addcmul_(deviation, deviation, value=-1)
        doubt = (variance.relu().sum(1) / self.layout.width).clamp(min=1e-30).sqrt()
        doubt = doubt * DISAGREEMENT_WEIGHT
        if self.numbers:
            # Members can agree out there, since they all carry on in a straight line.
            offsets = numbers.clamp(self.low, self.high) - self.middle
            outside = (offsets.abs() / self.reach).amax(1).float()
            doubt = doubt + (outside - 1).relu() / (2 * MARGIN)
        return doubt.clamp(max=2)
