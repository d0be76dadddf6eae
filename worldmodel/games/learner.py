"""How the network learns from positions, whether they were searched or recorded."""

import copy
import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch

from worldmodel.core.networks import Adam
from worldmodel.games.network import BoardNetwork
from worldmodel.games.rules import Rules
from worldmodel.games.symmetries import Symmetries, find_symmetries
from worldmodel.search.losses import policy_loss

BATCH, RATE, PRIOR = 128, 4e-3, 2e-5
STEADY_UPDATES = 2000
"""The step size falls as one over the root of how many times this many updates were made."""
AVERAGED_UPDATES = 100


class Examples(NamedTuple):
    """Columns of equal length, in half precision to keep checkpoints small."""

    positions: np.ndarray
    allowed: np.ndarray
    policies: np.ndarray
    values: np.ndarray
    """For the player to move."""

    @classmethod
    def of(cls, *columns: np.ndarray) -> "Examples":
        return cls(*(part if part.dtype == bool else part.astype(np.float16) for part in columns))

    @classmethod
    def join(cls, parts: "list[Examples]") -> "Examples":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Learner:
    """`network` is the one that plays: a running mean of the weights, steadier than the last."""

    persists = ("network", "_pupil", "_adam", "_updates", "_rng")

    def __init__(self, rules: Rules, seed: int) -> None:
        self._pupil = BoardNetwork(rules, torch.Generator().manual_seed(seed))
        self.network = copy.copy(self._pupil)
        self.network.weights = [weight.detach().clone() for weight in self._pupil.weights]
        self._adam, self._updates = Adam(self._pupil.weights), 0
        self._rng = np.random.default_rng([seed, 1])

    @cached_property
    def _symmetries(self) -> Symmetries:
        return find_symmetries(self.network.rules)

    def learn(self, examples: Examples, showings: float) -> None:
        """Show the network about `showings` of the examples, drawn at random."""
        for _ in range(math.ceil(showings / BATCH)):
            positions, allowed, policies, values = self._draw(examples)
            logits, guesses = self._pupil(positions)
            loss = policy_loss(logits, allowed > 0, policies) + (guesses - values).square().mean()
            self._adam.descend(loss, RATE / math.sqrt(1 + self._updates / STEADY_UPDATES), PRIOR)
            self._updates += 1
            with torch.no_grad():
                share = max(1 / AVERAGED_UPDATES, 10 / (9 + self._updates))
                torch._foreach_lerp_(self.network.weights, self._pupil.weights, share)

    def _draw(self, examples: Examples) -> list[torch.Tensor]:
        """A batch, each example under a random symmetry of the board."""
        rows = self._rng.integers(len(examples.values), size=(BATCH, 1))
        kinds = self._rng.integers(len(self._symmetries.moves), size=BATCH)
        cells, moves = (orders[kinds] for orders in self._symmetries)
        columns = zip(examples, (cells, moves, moves), strict=False)
        drawn = [*(column[rows, order] for column, order in columns), examples.values[rows[:, 0]]]
        return [torch.from_numpy(column).float() for column in drawn]
