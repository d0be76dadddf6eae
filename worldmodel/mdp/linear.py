"""Plain steps and elimination for x = b + gamma * P @ x, where P is square and sparse."""

from typing import NamedTuple

import numpy as np

from worldmodel.mdp.rows import Rows, expectation, kernel


class Shape(NamedTuple):
    elimination_cost: float  # in multiplications, at most
    band: int  # how far above the diagonal any entry lies
    longest_row: int
    least_mass: float


@kernel
def survey(rows: Rows) -> tuple[float, int, int, float]:
    """The fields of a `Shape`."""
    starts, columns, chances = rows
    states = len(starts) - 1
    below, above, terms, least_mass = 0, 0, 0, 1.0
    for state in range(states):
        first, last, mass = state, state, 0.0
        for entry in range(starts[state], starts[state + 1]):
            first, last = min(first, columns[entry]), max(last, columns[entry])
            mass += chances[entry]
        below += state - first + 1
        above = max(above, last - state)
        terms = max(terms, int(starts[state + 1]) - int(starts[state]))
        least_mass = min(least_mass, mass)
    return float(below) * (above + 4), above, terms, least_mass


@kernel
def step(rows: Rows, b: np.ndarray, gamma: float, x: np.ndarray) -> tuple[np.ndarray, float, float]:
    """The right-hand side, and the least and the greatest amount by which it exceeds x."""
    new = np.empty(len(x))
    low, high = np.inf, -np.inf
    for state in range(len(x)):
        new[state] = value = b[state] + gamma * expectation(rows, state, x)
        low, high = min(low, value - x[state]), max(high, value - x[state])
    return new, low, high


@kernel
def eliminate(rows: Rows, b: np.ndarray, gamma: float, band: int) -> np.ndarray:
    """Gaussian elimination within the band. A dominant diagonal needs no pivoting."""
    starts, columns, chances = rows
    states = len(b)
    upper, widths = np.empty((states, band)), np.empty(states, np.int64)
    x, row = np.empty(states), np.zeros(states)
    for state in range(states):
        first, last, constant = state, state, b[state]
        for entry in range(starts[state], starts[state + 1]):
            row[columns[entry]] += gamma * chances[entry]
            first, last = min(first, columns[entry]), max(last, columns[entry])
        for earlier in range(first, state):  # substitute its equation
            weight, row[earlier] = row[earlier], 0.0
            if weight != 0:
                constant += weight * x[earlier]
                last = max(last, earlier + widths[earlier])
                for offset in range(widths[earlier]):
                    row[np.uint64(earlier + 1 + offset)] += weight * upper[earlier, offset]
        repeats, row[state] = 1 / (1 - row[state]), 0.0
        x[state], widths[state] = repeats * constant, last - state
        for offset in range(last - state):
            upper[state, offset], row[state + 1 + offset] = repeats * row[state + 1 + offset], 0.0
    for state in range(states - 1, -1, -1):
        for offset in range(widths[state]):
            x[state] += upper[state, offset] * x[state + 1 + offset]
    return x
