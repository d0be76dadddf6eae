"""From a user's arrays to the clean fields of an MDP, or an error that names the fault."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, issparse

from worldmodel.errors import MDPError, SettingsError

SUM_TOLERANCE = 1e-5  # float32 rounding passes, 0.3333 three times does not


def discount(gamma: Any) -> float:
    value = float(numbers("gamma", gamma, ()))
    if not 0 <= value <= 1:
        raise MDPError(f"gamma must be from 0 to 1, not {value}")
    return value


def count(name: str, value: Any) -> None:
    if not isinstance(value, int | np.integer) or value < 1:
        raise SettingsError(f"{name} must be a whole number from 1 up, not {value!r}")


def numbers(name: str, values: Any, shape: tuple[int, ...] | None = None) -> np.ndarray:
    """`values` as an array of floats, of the given shape if there is one."""
    try:
        array = np.asarray(values).astype(float, order="C", casting="same_kind", copy=False)
    except (TypeError, ValueError) as error:
        raise MDPError(f"{name} must hold real numbers, in rows of equal length") from error
    if shape is not None and array.shape != shape:
        raise MDPError(f"{name} must have shape {shape}, not {array.shape}")
    return array


def refuse(faulty: np.ndarray, complaint: str, values: np.ndarray) -> None:
    """Raise for the first state (S,), or state and action (S, A), that is `faulty`."""
    if faulty.any():
        at = np.unravel_index(faulty.argmax(), faulty.shape)
        raise MDPError(f"{_place(*at)}: {complaint.format(values[at])}")


def start(chances: ArrayLike | None, states: int) -> np.ndarray | None:
    if chances is None:
        return None
    chances = numbers("start", chances, (states,))
    refuse(~(chances >= 0), "the chance of starting there is {}", chances)
    if abs(chances.sum() - 1) > SUM_TOLERANCE:
        raise MDPError(f"start sums to {chances.sum():.6g}, not 1")
    return chances / chances.sum()


def dynamics(
    P: Any, R: Any, available: Any, terminal: Any, ending: Any
) -> tuple[csr_array, np.ndarray, np.ndarray]:
    """P, R and available. Rows are rescaled to their exact sums, and unused ones emptied."""
    P = _matrix("P", P)
    states, actions = shape = P.shape[1], P.shape[0] // P.shape[1]
    R = _expected_rewards(R, P, shape)
    terminal = _flags("terminal", terminal, (states,), default=False)[:, None]
    available = _flags("available", available, shape, default=True) & ~np.isneginf(R)
    available |= terminal & ~available.any(axis=1, keepdims=True)
    refuse(~available.any(axis=1), "no action is available, and it is not terminal", terminal)
    used = available & ~terminal

    P.data[~_per_entry(used, P)] = 0
    if (faulty := ~(P.data >= 0)).any():
        entry = faulty.argmax()
        raise MDPError(
            f"{_entry_place(P, entry)}: the chance of state {P.indices[entry]} is {P.data[entry]}"
        )
    ending = np.zeros(shape) if ending is None else numbers("ending", ending, shape)
    refuse(used & ~(ending >= 0), "the chance of ending is {}", ending)
    total = np.where(used, P.sum(axis=1).reshape(states, actions) + ending, 1)
    refuse(abs(total - 1) > SUM_TOLERANCE, "the probabilities sum to {:.6g}, not 1", total)
    refuse(used & ~np.isfinite(R), "the reward is {}", R)

    P.data /= _per_entry(total, P)
    P.sum_duplicates()
    P.eliminate_zeros()
    if P.nnz < 2**31:  # the solvers read narrow indices
        P.indices, P.indptr = P.indices.astype(np.int32), P.indptr.astype(np.int32)
    return P, np.where(used, R, 0.0), available


def _matrix(name: str, array: Any) -> csr_array:
    """A copy of (S, A, S) or (S*A, S), as CSR."""
    if not issparse(array):
        array = numbers(name, array)
    given = array.shape
    if len(given) == 3 and given[0] == given[2] and all(given):
        array = array.reshape((-1, given[2]))
    if array.ndim != 2 or not all(given) or array.shape[0] % array.shape[1]:
        raise MDPError(f"{name} must have shape (S, A, S) or (S*A, S), not {given}")
    matrix = csr_array(array, dtype=float, copy=True)
    if (np.diff(matrix.indptr) < 0).any():
        raise MDPError(f"the indptr of {name} must never decrease")
    if (outside := (matrix.indices < 0) | (matrix.indices >= matrix.shape[1])).any():
        entry = outside.argmax()
        raise MDPError(
            f"{_entry_place(matrix, entry)}: next state {matrix.indices[entry]} "
            f"is outside 0 to {matrix.shape[1] - 1}"
        )
    return matrix


def _expected_rewards(R: Any, P: csr_array, shape: tuple[int, int]) -> np.ndarray:
    if not issparse(R):
        R = numbers("R", R)
    if R.shape == shape:
        return numbers("R", R.toarray()) if issparse(R) else R
    if R.shape not in (P.shape, (*shape, shape[0])):
        raise MDPError(
            f"P has {shape[0]} states and {shape[1]} actions, so R must have shape {shape}, "
            f"{(*shape, shape[0])} or {P.shape}, not {R.shape}"
        )
    return P.multiply(_matrix("R", R)).sum(axis=1).reshape(shape)


def _flags(name: str, flags: Any, shape: tuple[int, ...], default: bool) -> np.ndarray:
    if flags is None:
        return np.full(shape, default)
    flags = numbers(name, flags, shape)
    refuse((flags != 0) & (flags != 1), name + " must be true or false, not {:g}", flags)
    return flags == 1


def _per_entry(per_row: np.ndarray, matrix: csr_array) -> np.ndarray:
    return np.repeat(per_row.ravel(), np.diff(matrix.indptr))


def _entry_place(matrix: csr_array, entry: np.intp) -> str:
    row = np.searchsorted(matrix.indptr, entry, side="right") - 1
    return _place(*divmod(row, matrix.shape[0] // matrix.shape[1]))


def _place(state: Any, action: Any = None) -> str:
    return f"state {state}" if action is None else f"state {state}, action {action}"
