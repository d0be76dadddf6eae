"""Which real steps the pixel model trains on next."""

from hashlib import blake2b
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from worldmodel.core.album import pick
from worldmodel.core.transitions import Transitions

BATCH = 32
HELD_OUT = 32
"""One in this many new steps waits a round, so that the error can be measured on it."""
EVEN_SHARE = 0.25
"""This share of each batch is drawn evenly, and the rest where the loss was high."""


class Batch(NamedTuple):
    rows: Tensor
    weights: Tensor
    states: Tensor
    real: Tensor
    """The state is the real one, and not the model's own."""


class Syllabus:
    """Most steps are soon learned. The surprising ones come up more often, and weigh that much
    less, so that the model's probabilities stay true.

    Steps with the same state and action share one place. Otherwise a policy that had found its
    route would crowd out all else, and the model would forget what lies beside that route.
    """

    persists = ("surprises", "unseen", "_fingerprints", "_shares")

    def __init__(self, generator: torch.Generator) -> None:
        self._generator = generator
        self.surprises = torch.zeros(0, device=generator.device)
        self.unseen = torch.zeros(0, dtype=torch.int64, device=generator.device)
        self._fingerprints, self._shares = np.zeros(0, np.int64), self.surprises.clone()

    def __len__(self) -> int:
        return len(self.surprises)

    def add(self, steps: Transitions[np.ndarray], losses: Tensor) -> None:
        last = len(self) + len(losses) - 1
        self.unseen = torch.arange(last, len(self) - 1, -HELD_OUT, device=losses.device)
        self.surprises = torch.cat([self.surprises, losses])
        self._fingerprints = np.append(self._fingerprints, _fingerprints(steps))
        _, kinds, repeats = np.unique(self._fingerprints, return_inverse=True, return_counts=True)
        self._shares = losses.new_tensor(1 / repeats[kinds])

    def note(self, batch: Batch, losses: Tensor) -> None:
        self.surprises[batch.rows] = torch.where(batch.real, losses, self.surprises[batch.rows])

    def draw(self, real: Transitions[Tensor]) -> Batch:
        surprises = self.surprises.clamp(min=1e-3)
        usual = surprises @ self._shares / self._shares.sum()
        chances = surprises / usual * (1 - EVEN_SHARE) + EVEN_SHARE
        offered = (chances * self._shares).index_fill(0, self.unseen, 1e-9)
        rows = torch.multinomial(offered, BATCH, True, generator=self._generator)
        return Batch(rows, 1 / chances[rows], real.state[rows], torch.ones_like(rows).bool())

    def carry_on(
        self, real: Transitions[Tensor], last: Batch, imagined: Tensor, share: float
    ) -> Batch:
        """A batch in which some rows follow on from the last, out of the states it `imagined`."""
        fresh, rows = self.draw(real), (last.rows + 1).clamp(max=len(self) - 1)
        luck = torch.rand(BATCH, generator=self._generator, device=rows.device)
        follows = (luck < share) & ~real.first[rows] & ~torch.isin(rows, self.unseen)
        onward = Batch(rows, last.weights, imagined, ~follows)
        choice = torch.arange(BATCH, device=rows.device) + BATCH * follows
        return Batch(*(pick(torch.cat(pair), choice) for pair in zip(fresh, onward, strict=True)))


def _fingerprints(steps: Transitions[np.ndarray]) -> np.ndarray:
    """A number for each step, which stands for its state and action."""
    pairs = (steps.state[row].tobytes() + each.tobytes() for row, each in enumerate(steps.action))
    digests = (blake2b(pair, digest_size=8).digest() for pair in pairs)
    return np.frombuffer(b"".join(digests), np.int64)
