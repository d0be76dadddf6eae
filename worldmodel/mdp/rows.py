"""Sparse rows in the form that the compiled loops read, and the operations they share."""

import numba
import numpy as np
from scipy.sparse import csr_array

from worldmodel.errors import MDPError
from worldmodel.mdp.prefetch import LOOKAHEAD, prefetch

Rows = tuple[np.ndarray, np.ndarray, np.ndarray]
"""The indptr, indices and data of a CSR matrix. Unsigned indices spare numba a test for each."""

ROUNDING = 1e-12  # a row that lacks less than this of 1 never ends

kernel = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})


def rows_of(matrix: csr_array) -> Rows:
    if len(matrix.data) >= 2**31:
        raise MDPError(f"P has {len(matrix.data):,} entries, and the limit is {2**31 - 1:,}")
    return (
        matrix.indptr.astype(np.int32, copy=False).view(np.uint32),
        matrix.indices.astype(np.int32, copy=False).view(np.uint32),
        matrix.data.astype(float, copy=False),
    )


def square_matrix(rows: Rows) -> csr_array:
    starts, columns, chances = rows
    size = len(starts) - 1
    return csr_array((chances, columns.view(np.int32), starts.view(np.int32)), shape=(size, size))


@numba.njit(inline="always")
def expectation(rows: Rows, row: int | np.integer, values: np.ndarray) -> float:
    starts, columns, chances = rows
    total = 0.0
    for entry in range(starts[np.uint64(row)], starts[np.uint64(row + 1)]):
        total += chances[entry] * values[columns[entry]]
    return total


@numba.njit(inline="always")
def stay_and_mass(rows: Rows, row: int, state: int) -> tuple[float, float]:
    """The chance that a row leads to `state`, and that it leads anywhere."""
    starts, columns, chances = rows
    stay = mass = 0.0
    for entry in range(starts[row], starts[row + 1]):
        stay += chances[entry] if columns[entry] == state else 0.0
        mass += chances[entry]
    return stay, mass


@numba.njit(inline="always")
def prefetch_row(rows: Rows, row: int) -> None:
    starts, columns, chances = rows
    prefetch(columns, starts[row])
    prefetch(chances, starts[row])
    prefetch(chances, starts[row + 1])


@kernel
def take_rows(rows: Rows, picks: np.ndarray) -> Rows:
    starts, columns, chances = rows
    new_starts = np.empty(len(picks) + 1, np.uint32)
    new_starts[0] = size = 0
    for row in range(len(picks)):
        size += starts[picks[row] + 1] - starts[picks[row]]
        new_starts[row + 1] = size
    new_columns, new_chances = np.empty(size, np.uint32), np.empty(size)
    for row in range(len(picks)):
        prefetch_row(rows, picks[min(row + LOOKAHEAD, len(picks) - 1)])
        source = starts[picks[row]]
        for entry in range(new_starts[row], new_starts[row + 1]):
            new_columns[entry], new_chances[entry] = columns[source], chances[source]
            source += np.uint32(1)
    return new_starts, new_columns, new_chances


@kernel
def fold_self_loops(rows: Rows, rewards: np.ndarray, gamma: float) -> tuple[Rows, np.ndarray]:
    """Rows and rewards (S, A) of "repeat the action until the state changes", discount included.

    The optimal values stay the same, and no backup is spent on staying put.
    """
    starts, columns, chances = rows
    states, actions = rewards.shape
    new_starts, new_rewards = np.empty(len(starts), np.uint32), np.empty((states, actions))
    new_columns, new_chances = np.empty(len(columns), np.uint32), np.empty(len(columns))
    new_starts[0] = size = 0
    for state in range(states):
        for action in range(actions):
            row = state * actions + action
            stay, _ = stay_and_mass(rows, row, state)
            repeats = 1 / max(1 - gamma * stay, ROUNDING)
            for entry in range(starts[row], starts[row + 1]):
                new_columns[size] = columns[entry]
                new_chances[size] = gamma * repeats * chances[entry]
                size += columns[entry] != state
            new_starts[row + 1] = size
            new_rewards[state, action] = repeats * rewards[state, action]
    return (new_starts, new_columns[:size], new_chances[:size]), new_rewards
