"""The values of one policy, by whichever linear solver suits its Markov chain."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import eye_array
from scipy.sparse.linalg import splu

from worldmodel.mdp import linear
from worldmodel.mdp.bellman import rounding_noise
from worldmodel.mdp.krylov import bicgstab
from worldmodel.mdp.model import MDP
from worldmodel.mdp.rows import ROUNDING, Rows, rows_of, square_matrix, take_rows

ELIMINATION_BUDGET = 60  # multiplications for each entry: what a few dozen steps would cost
SMALL_JOB = 1e5  # multiplications that take less time than choosing a solver
SLOW_MIXING = 0.5  # the share of a residual that is left after `PATIENCE` steps
PATIENCE = 8
KRYLOV_LIMIT = 400  # iterations, before a sparse factorisation takes over


@dataclass(frozen=True, eq=False)
class Chain:
    """The equations V = rewards + gamma * rows @ V, which must have one solution."""

    rows: Rows
    rewards: np.ndarray
    gamma: float

    @classmethod
    def of(cls, mdp: MDP, policy: np.ndarray) -> Self:
        picks = np.arange(0, mdp.R.size, mdp.actions) + policy
        return cls(take_rows(rows_of(mdp.P), picks), mdp.R.take(picks), float(mdp.gamma))

    def step(self, values: np.ndarray) -> np.ndarray:
        return linear.step(self.rows, self.rewards, self.gamma, values)[0]

    def noise(self, values: np.ndarray) -> float:
        return rounding_noise(values, self._shape.longest_row)

    def solve_exactly(self, guess: np.ndarray | None = None) -> np.ndarray:
        """Solve twice: the second time removes the rounding of the first."""
        return self.solve(self.solve(np.zeros(len(self.rewards)) if guess is None else guess))

    def solve(self, values: np.ndarray, residual: float = 0.0) -> np.ndarray:
        """Improve `values` until a step changes none by more than `residual`, or rounding."""
        values, solved = self.try_quickly(values, residual)
        return values if solved else self.solve_patiently(values, residual)

    def try_quickly(self, values: np.ndarray, residual: float) -> tuple[np.ndarray, bool]:
        """Solve a chain that is narrow or mixes fast. Also says whether this one was."""
        if self._shape.elimination_cost > ELIMINATION_BUDGET * len(self.rows[1]) + SMALL_JOB:
            return self._mix(values, residual)
        error = self.step(values) - values
        return values + linear.eliminate(self.rows, error, self.gamma, self._shape.band), True

    def solve_patiently(self, values: np.ndarray, residual: float) -> np.ndarray:
        """Solve any chain: by a Krylov method, or by sparse LU if that stalls."""
        error = self.step(values) - values
        while (size := abs(error).max()) > (goal := max(residual, self.noise(values))):
            better = values + bicgstab(self.rows, error, self.gamma, goal, KRYLOV_LIMIT)
            new_error = self.step(better) - better
            if not abs(new_error).max() < max(size / 4, goal):
                matrix = eye_array(len(values)) - self.gamma * square_matrix(self.rows)
                return values + splu(matrix.tocsc()).solve(error)
            values, error = better, new_error
        return values

    def _mix(self, values: np.ndarray, residual: float) -> tuple[np.ndarray, bool]:
        """Take plain steps for as long as they pay."""
        # With no endings, a change that all states share can be summed in closed form.
        extrapolate = self.gamma < 1 and self._shape.least_mass > 1 - ROUNDING
        residual = max(residual, self.noise(values))
        history: list[float] = []
        while True:
            values, low, high = linear.step(self.rows, self.rewards, self.gamma, values)
            shared = (low + high) / 2 if extrapolate else 0.0
            history.append(max(high - shared, shared - low))
            if history[-1] <= residual:
                shift = shared * self.gamma / (1 - self.gamma) if extrapolate else 0.0
                return values + shift, True
            if len(history) > PATIENCE and not history[-1] < SLOW_MIXING * history[-1 - PATIENCE]:
                return values, False

    @cached_property
    def _shape(self) -> linear.Shape:
        return linear.Shape(*linear.survey(self.rows))
