"""How the counts agent explores: it hopes for the best from what it has seldom tried."""

from typing import Any

import numpy as np

from worldmodel.core.protocols import Task
from worldmodel.core.transitions import Replay, Transitions, columns
from worldmodel.learners.q_table import best_choice
from worldmodel.mdp import MDP, sweep
from worldmodel.models.counts import CountModel
from worldmodel.tune import T


class Optimism:
    """Replans between real steps, from its last values. All its scales come from those values."""

    persists = ("values", "hopes", "q", "tried", "planned", "surprised", "rng")

    def __init__(self, task: Task, model: CountModel, planner: Any) -> None:
        self.task, self.model, self.rng = task, model, task.rng("optimism")
        self._forget()

    def _forget(self) -> None:
        self.values, self.hopes = np.zeros(0), np.zeros(0)
        self.q = np.zeros((0, len(self.model.choices)))
        self.tried = np.zeros(self.q.shape, bool)
        self.planned, self.surprised = 0, True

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
            choice, self.surprised = self._pick(untried), True
        else:
            waited = len(replay) - self.planned
            patience = len(self.q) * len(model.choices) // 4000
            if cell >= len(self.q) or waited > (
                patience if self.surprised else patience + T("every", 10)
            ):
                model.count(columns(replay.records[model.counted :]))
                self._replan()
            choice = best_choice(self.q[cell], allowed)
        self.tried[cell, choice] = True
        return model.choices.vectors[choice]

    def _pick(self, untried: np.ndarray) -> int:
        return untried[self.rng.integers(len(untried))]

    def _replan(self) -> None:
        model, gamma = self.model, self.task.gamma
        mdp, links, tries = model.to_mdp(gamma), model.links, model.tries
        new = np.zeros(mdp.states - len(self.values))
        self.values, self.hopes = np.append(self.values, new), np.append(self.hopes, new)
        unit = np.abs(links.reward).max() or 1.0
        sweep(mdp, self.values, tol=1e-3 * unit, limit=30)

        outcomes = links.reward + gamma * self.values[links.target] * ~links.ended
        best, extent = outcomes.max(), np.ptp(outcomes) or unit
        visits = tries.clip(1)
        mean = model.total(links, outcomes) / visits
        variance = (model.total(links, outcomes**2) / visits - mean**2).clip(0)
        # How often trying a pair again has shown something new: 0 in a deterministic world.
        tried = np.count_nonzero(tries)
        novelty = (len(outcomes) - tried + 0.1) / (np.count_nonzero(tries > 1) + 1)
        unseen = T("alpha", 1.0) * min(novelty, 1.0)
        trust = tries / (tries + unseen)
        hope = np.where(
            tries > 0, max(best, 0) + T("hope", 1.0) * extent, max(best, 0) + T("far", 10) * extent
        )
        bonus = (T("c", 0.0) + T("z", 1.0) * self.rng.standard_normal(tries.shape)) * np.sqrt(
            variance / visits
        )
        P = mdp.P.copy()
        P.data *= trust.ravel().repeat(np.diff(P.indptr))
        hopeful = MDP(P, trust * (mdp.R + bonus) + (1 - trust) * hope, gamma, mdp.available)
        self.q = sweep(hopeful, self.hopes, tol=1e-4 * extent, limit=T("lim", 100))
        self.q += 1e-9 * extent * self.rng.random(tries.shape)
        self.tried = tries > 0
        self.planned, self.surprised = model.counted, False
