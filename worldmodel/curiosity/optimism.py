"""How the counts agent explores: it hopes for the best from what it has not seen."""

from typing import Any

import numpy as np

from worldmodel.core.protocols import Task
from worldmodel.core.replay import Replay
from worldmodel.core.transitions import Transitions
from worldmodel.learners.q_table import best_choice
from worldmodel.mdp import MDP, sweep
from worldmodel.models.counts import CountModel, Links

HOPE = 16.0
"""An outcome never seen is hoped to beat the best by this many times the range of values."""
REDRAW_EVERY = 10
PAIRS_PER_STEP = 4000
"""Replanning waits a step for each so many pairs, which bounds its cost per real step."""


class Optimism:
    """Acts in a world drawn from the posterior, where the unknown pays well.

    It replans between real steps, from its last values, and takes every scale from those.
    """

    persists = ("values", "hopes", "q", "tried", "planned", "surprised", "last", "rng")

    def __init__(self, task: Task, model: CountModel, make_planner: Any) -> None:
        self.task, self.model, self.rng = task, model, task.rng("optimism")
        self._forget()

    def _forget(self) -> None:
        self.values, self.hopes = np.zeros(0), np.zeros(0)
        self.q = np.zeros((0, len(self.model.choices)))
        self.tried = np.zeros(self.q.shape, bool)
        self.planned, self.surprised, self.last = 0, True, -1

    def study(self, data: Transitions[np.ndarray]) -> None:
        if self.model.cells.dimensions:  # the grid was laid anew
            self._forget()

    def steer(self, replay: Replay, state: np.ndarray, mask: np.ndarray) -> np.ndarray | None:
        model = self.model
        if model.cells.dimensions and not model.counted:
            return None
        (cell,) = model.meet(state[None])
        if cell >= len(self.tried):
            self.tried = np.pad(self.tried, ((0, cell + 1), (0, 0)))
        allowed = model.choices.allowed(mask)
        untried = np.flatnonzero(allowed & ~self.tried[cell])
        if len(untried):
            # Keeping on in one direction reaches new states sooner than turning at random.
            self.last = self.last if self.last in untried else self.rng.choice(untried)
            self.surprised = True
        else:
            patience = self.q.size // PAIRS_PER_STEP + (0 if self.surprised else REDRAW_EVERY)
            if cell >= len(self.q) or len(replay) - self.planned > patience:
                model.count(replay.data.map(lambda column: column[model.counted :]))
                self._replan()
            self.last = int(best_choice(self.q[cell], allowed))
        self.tried[cell, self.last] = True
        return model.choices.vectors[self.last]

    @staticmethod
    def _reward_variance(links: Links) -> np.ndarray:
        """A reward seen once or twice is taken to be as noisy as the others are."""
        squares = links.variance * links.times
        pooled = squares.sum() / max(1, (links.times - 1).sum())
        return (squares + pooled) / links.times

    def _replan(self) -> None:
        model, gamma = self.model, self.task.gamma
        links, chance, tries, novelty = model.belief()
        new = np.zeros(len(tries) - len(self.values))
        self.values, self.hopes = np.append(self.values, new), np.append(self.hopes, new)
        unit = np.abs(links.reward).max() or 1.0
        sweep(model.to_mdp(gamma), self.values, tol=1e-3 * unit, limit=30)
        outcomes = links.reward + gamma * self.values[links.target] * ~links.ended
        extent = np.ptp(outcomes) or unit
        # An untried pair must also repay a long, costly walk to it.
        walk = np.ptp(links.reward) / max(1 - gamma, 0.01)
        # A few unlucky tries must not condemn a pair for good, so each is owed more over time.
        owed = tries < int(1.5 * np.sqrt(tries[tries > 0].mean()))
        fare = np.select([tries == 0, owed], [walk, walk / 2])
        hope = max(outcomes.max(), 0) + HOPE * extent + fare
        novelty = np.where(owed, 1.0, novelty)

        drawn = self.rng.gamma(chance * tries.flat[links.pair]) + 1e-12
        drawn *= (1 - novelty).flat[links.pair] / model.total(links, drawn).flat[links.pair]
        luck = self.rng.standard_normal(len(drawn)) * np.sqrt(
            self._reward_variance(links) / links.times
        )
        rewards = model.total(links, drawn * (links.reward + luck)) + novelty * hope
        hopeful = MDP(model.matrix(links, drawn), rewards, gamma, model.allowed)
        self.q = sweep(hopeful, self.hopes, tol=1e-4 * extent, limit=100)
        self.q += 1e-9 * extent * self.rng.random(tries.shape)
        self.tried, self.planned, self.surprised = tries > 0, model.counted, False
