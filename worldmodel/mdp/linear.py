"""Compiled solvers of x = b + gamma * P @ x, for a square sparse P whose rows sum to 1 or less."""

import numba
import numpy as np

from worldmodel.mdp.rows import Rows, expectation, fold_self_loops, kernel


@kernel
def survey(rows: Rows) -> tuple[float, int, int, float]:
    """The cost of `eliminate`, the band above the diagonal, the longest row, the least row sum."""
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
        terms = max(terms, np.int64(starts[state + 1] - starts[state]))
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


def bicgstab(rows: Rows, b: np.ndarray, gamma: float, residual: float, limit: int) -> np.ndarray:
    """BiCGSTAB, preconditioned by symmetric Gauss-Seidel. It may fail, so check the result."""
    rows, folded_b = fold_self_loops(rows, b[:, None], gamma)
    lower, upper = _triangle(rows, -1), _triangle(rows, 1)
    r = _substitute(lower, folded_b.ravel(), False)
    # A random shadow residual does not break down when b is zero in most states.
    shadow = np.random.default_rng(0).random(len(b)) - 0.5
    x, p = np.zeros(len(b)), r.copy()
    rho = _dot(shadow, r)
    for _ in range(limit):
        v = _preconditioned(lower, upper, p)
        alpha = _ratio(rho, _dot(shadow, v))
        _add(r, -alpha, v)
        t = _preconditioned(lower, upper, r)
        omega = _ratio(_dot(t, r), _dot(t, t))
        _add(x, alpha, p)
        _add(x, omega, r)
        _add(r, -omega, t)
        if not max(r.max(), -r.min()) > residual / 2 or omega == 0:
            break
        previous_rho, rho = rho, _dot(shadow, r)
        _add(p, -omega, v)
        p *= _ratio(rho * alpha, previous_rho * omega)
        p += r
    return _substitute(upper, x, True)


def _preconditioned(lower: Rows, upper: Rows, x: np.ndarray) -> np.ndarray:
    """(I-L)⁻¹ (I-L-U) (I-U)⁻¹ x, which reads each entry only once (Eisenstat's trick)."""
    inner = _substitute(upper, x, True)
    inner += _substitute(lower, x - inner, False)
    return inner


def _ratio(numerator: float, denominator: float) -> float:
    return numerator / denominator if denominator else 0.0


@kernel
def _triangle(rows: Rows, side: int) -> Rows:
    """The entries above (side 1) or below (side -1) the diagonal."""
    starts, columns, chances = rows
    new_starts = np.zeros(len(starts), np.uint32)
    new_columns, new_chances = np.empty(len(columns), np.uint32), np.empty(len(columns))
    size = 0
    for state in range(len(starts) - 1):
        for entry in range(starts[state], starts[state + 1]):
            new_columns[size], new_chances[size] = columns[entry], chances[entry]
            size += side * (columns[entry] - state) > 0
        new_starts[state + 1] = size
    return new_starts, new_columns[:size], new_chances[:size]


@kernel
def _substitute(triangle: Rows, b: np.ndarray, backward: bool) -> np.ndarray:
    x = np.empty(len(b))
    for count in range(len(b)):
        state = np.uint32(len(b) - 1 - count if backward else count)
        x[state] = b[state] + expectation(triangle, state, x)
    return x


@numba.njit(cache=True, fastmath={"reassoc", "contract"})
def _dot(x: np.ndarray, y: np.ndarray) -> float:
    """Unlike BLAS, this wakes no threads."""
    total = 0.0
    for index in range(len(x)):
        total += x[index] * y[index]
    return total


@kernel
def _add(x: np.ndarray, scale: float, y: np.ndarray) -> None:
    for index in range(len(x)):
        x[index] += scale * y[index]
