"""The Bellman operator, and the bound on the optimal values that each backup proves."""

import math
from dataclasses import dataclass

import numpy as np

from worldmodel.errors import MDPError
from worldmodel.mdp.model import MDP
from worldmodel.mdp.prefetch import LOOKAHEAD
from worldmodel.mdp.rows import ROUNDING, Rows, kernel, prefetch_row, rows_of

EPSILON = float(np.finfo(float).eps)


def rounding_noise(values: np.ndarray, terms: int) -> float:
    """How far rounding moves a backup of `values` over rows with so many `terms`."""
    return (2 + math.sqrt(terms)) * EPSILON * float(max(values.max(), -values.min()))


@dataclass(frozen=True)
class Backup:
    """One greedy step.

    Attributes:
        values: (S,), the values after it.
        policy: (S,), the actions that it took.
        residual: the largest change, less any part that all states share and `shift` makes up.
        shift: what to add to `values` for the best estimate of the optimum.
        noise: the part of a residual that may be only rounding.
    """

    values: np.ndarray
    policy: np.ndarray
    residual: float
    shift: float
    noise: float


class Bellman:
    """Backs up a sequence of values, passing over actions that cannot have become the best.

    An action that trailed by some gap stays behind until the values have drifted by that gap
    (the test of Hastings and van Nunen), so late backups read little of P.
    """

    def __init__(self, mdp: MDP) -> None:
        self.mdp = mdp
        self.rows = rows_of(mdp.P)
        self._due = np.where(mdp.available, 0.0, np.inf)  # the drift at which to look again
        self._drift = 0.0
        self._previous: np.ndarray | None = None
        self._policy = np.zeros(mdp.states, np.int64)
        self._least_mass, self._terms = 1.0, 0

    def __call__(self, values: np.ndarray) -> Backup:
        gamma = float(self.mdp.gamma)
        if self._previous is not None:
            centre, radius = self._centre_and_radius(values - self._previous)
            self._drift += 2 * gamma * radius + ROUNDING * abs(centre)
            self._drift *= 1 + 2 * EPSILON  # it must never be rounded down
        self._previous = values
        new_values, policy = np.empty(len(values)), self._policy.copy()
        least_mass, terms = _back_up(
            self.rows, self.mdp.R, gamma, values, self._due, self._drift, new_values, policy
        )
        self._policy = policy
        self._least_mass, self._terms = min(self._least_mass, least_mass), max(self._terms, terms)

        change = new_values - values
        centre, radius = self._centre_and_radius(change)
        if not math.isfinite(radius):
            raise MDPError(
                f"state {np.isfinite(change).argmin()}: its value is not finite, "
                "because rewards overflow or it has no available action"
            )
        noise = rounding_noise(new_values, self._terms)
        if self._may_end or gamma == 1:
            return Backup(new_values, policy, radius + abs(centre), 0.0, noise)
        # With no endings the optimum lies between the least and the greatest change, each
        # repeated for ever (MacQueen's bounds). The shift multiplies rounding in the row sums.
        shift = centre * gamma / (1 - gamma)
        noise += abs(shift) * (1 - self._least_mass + 2 * EPSILON)
        return Backup(new_values, policy, radius, shift, noise)

    @property
    def _may_end(self) -> bool:
        return self._least_mass < 1 - ROUNDING

    def _centre_and_radius(self, change: np.ndarray) -> tuple[float, float]:
        """Of the range of `change`, in which an ending counts as a state that never changes."""
        low, high = float(change.min()), float(change.max())
        if self._may_end:
            low, high = min(low, 0.0), max(high, 0.0)
        return (high + low) / 2, (high - low) / 2


@kernel
def _back_up(
    rows: Rows,
    rewards: np.ndarray,
    gamma: float,
    values: np.ndarray,
    due: np.ndarray,
    drift: float,
    new_values: np.ndarray,
    policy: np.ndarray,
) -> tuple[float, int]:
    """Fill `new_values`, update `policy`. Returns the least sum and most terms of a row read."""
    starts, columns, chances = rows
    states, actions = rewards.shape
    contenders, q = np.empty(actions, np.uint32), np.empty(actions)
    least_mass, terms = 1.0, 0
    for state in range(states):
        soon = min(state + LOOKAHEAD, states - 1)
        prefetch_row(rows, soon * actions + policy[soon])
        count = 0
        for action in range(actions):
            contenders[count] = action
            count += due[state, action] <= drift
        best, choice = -np.inf, 0
        for index in range(count):
            action = contenders[index]
            row = state * actions + action
            future = mass = 0.0
            for entry in range(starts[row], starts[row + 1]):
                future += chances[entry] * values[columns[entry]]
                mass += chances[entry]
            least_mass = min(least_mass, mass)
            terms = max(terms, int(starts[row + 1]) - int(starts[row]))
            q[index] = value = rewards[state, action] + gamma * future
            if value > best:
                best, choice = value, action
        for index in range(count):
            due[state, contenders[index]] = drift + (best - q[index])
        new_values[state], policy[state] = best, choice
    return least_mass, terms
