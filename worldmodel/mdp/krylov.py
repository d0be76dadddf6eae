"""An iterative solver of x = b + gamma * P @ x, for chains that are both wide and slow to mix."""

import numba
import numpy as np

from worldmodel.mdp.rows import Rows, expectation, kernel

RELAXATION = 0.8  # the share of the dropped fill that goes to the diagonal; 1 can make it zero


def bicgstab(rows: Rows, b: np.ndarray, gamma: float, residual: float, limit: int) -> np.ndarray:
    """Van der Vorst's BiCGSTAB with a modified incomplete LU. It may fail: check the result."""
    diagonal, pivots = _pivots(rows, gamma)
    lower, upper = (_triangle(rows, gamma / pivots, side) for side in (-1, 1))
    remainder = diagonal / pivots - 2

    def apply(x: np.ndarray) -> np.ndarray:
        """The preconditioned matrix times x, reading each entry once (Eisenstat's trick)."""
        inner = _substitute(upper, x, True)
        inner += _substitute(lower, x + remainder * inner, False)
        return inner

    r = _substitute(lower, b / pivots, False)
    # A random shadow residual does not break down when b is zero in most states.
    shadow = np.random.default_rng(0).random(len(b)) - 0.5
    x, p = np.zeros(len(b)), r.copy()
    rho = _dot(shadow, r)
    for _ in range(limit):
        v = apply(p)
        alpha = _ratio(rho, _dot(shadow, v))
        _add(r, -alpha, v)
        t = apply(r)
        omega = _ratio(_dot(t, r), _dot(t, t))
        _add(x, alpha, p)
        _add(x, omega, r)
        _add(r, -omega, t)
        if not max(r.max(), -r.min()) > residual or omega == 0:
            break
        previous_rho, rho = rho, _dot(shadow, r)
        _add(p, -omega, v)
        p *= _ratio(rho * alpha, previous_rho * omega)
        p += r
    return _substitute(upper, x, True)


def _ratio(numerator: float, denominator: float) -> float:
    return numerator / denominator if denominator else 0.0


@kernel
def _pivots(rows: Rows, gamma: float) -> tuple[np.ndarray, np.ndarray]:
    """The diagonal of I - gamma * P, and that of factors whose product has nearly its row sums."""
    starts, columns, chances = rows
    states = len(starts) - 1
    diagonal, pivots, onward = np.empty(states), np.empty(states), np.empty(states)
    for state in range(states):
        stay = fill = above = 0.0
        for entry in range(starts[state], starts[state + 1]):
            if columns[entry] < state:
                fill += chances[entry] * onward[columns[entry]]
            elif columns[entry] > state:
                above += chances[entry]
            else:
                stay += chances[entry]
        diagonal[state] = 1 - gamma * stay
        pivots[state] = diagonal[state] - RELAXATION * gamma * fill
        onward[state] = gamma * above / pivots[state]
    return diagonal, pivots


@kernel
def _triangle(rows: Rows, scales: np.ndarray, side: int) -> Rows:
    """The entries above (side 1) or below (side -1) the diagonal, each row times its scale."""
    starts, columns, chances = rows
    new_starts = np.empty(len(starts), np.uint32)
    new_columns, new_chances = np.empty(len(columns), np.uint32), np.empty(len(columns))
    new_starts[0] = size = 0
    for state in range(len(scales)):
        for entry in range(starts[state], starts[state + 1]):
            new_columns[size], new_chances[size] = columns[entry], scales[state] * chances[entry]
            size += side * (columns[entry] - state) > 0
        new_starts[state + 1] = size
    return new_starts, new_columns[:size], new_chances[:size]


@kernel
def _substitute(triangle: Rows, b: np.ndarray, backward: bool) -> np.ndarray:
    """Solve x = b + triangle @ x."""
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
