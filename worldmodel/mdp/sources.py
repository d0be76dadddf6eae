"""The arguments of `MDP.from_arrays`, drawn from an environment, a grid or an archive."""

import operator
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import gymnasium as gym
import numpy as np
from scipy.sparse import csr_array

from worldmodel.errors import DataError, MDPError, suggest
from worldmodel.mdp.grid import Grid

SPARSE_PARTS = ("P_data", "P_indices", "P_indptr")
ARCHIVE_NAMES = ("P", *SPARSE_PARTS, "R", "gamma", "available", "terminal", "ending", "start")


def env_arrays(env: gym.Env) -> dict[str, Any]:
    """Read `P[state][action]`, a list of (probability, next state, reward, terminated)."""
    table, states, actions = _true_table(env)
    shape = len(states), len(actions)
    R, ending, available = np.zeros(shape), np.zeros(shape), np.zeros(shape, bool)
    chances, rows, columns = [], [], []
    for state, moves in _numbered(table, states):
        for action, outcomes in _numbered(moves, actions):
            try:
                at = _position(state, states), _position(action, actions)
                for chance, next_state, reward, terminated in outcomes:
                    if not chance >= 0:
                        raise ValueError(f"the chance of state {next_state} is {chance}")
                    column = _position(next_state, states)
                    available[at] = True
                    R[at] += chance * float(reward)
                    if terminated:
                        ending[at] += chance
                    else:
                        chances.append(chance)
                        rows.append(at[0] * len(actions) + at[1])
                        columns.append(column)
            except (TypeError, ValueError) as error:
                raise MDPError(f"state {state}, action {action} of P: {error}") from error
    return {
        "P": csr_array((chances, (rows, columns)), shape=(R.size, len(states))),
        "R": R,
        "available": available,
        "terminal": ~available.any(axis=1) & ~np.isin(np.arange(len(states)), columns),
        "ending": ending,
        "start": getattr(env.unwrapped, "initial_state_distrib", None),
    }


def _true_table(env: gym.Env) -> tuple[Any, range, range]:
    """The table, with its states and actions, unless `step` is known to depart from it."""
    inner = getattr(env, "unwrapped", env)
    table = getattr(inner, "P", None)
    if not isinstance(table, Mapping | list | tuple):
        raise MDPError(f"{inner} shows no table of transitions P, so its model must be learned")
    if getattr(inner, "fickle_passenger", False):
        raise MDPError("with fickle_passenger, Taxi's P is not its true dynamics")
    while isinstance(env, gym.Wrapper):
        if isinstance(env, gym.ObservationWrapper | gym.ActionWrapper | gym.RewardWrapper):
            raise MDPError(f"P leaves out what {type(env).__name__} does: pass env.unwrapped")
        env = env.env
    return table, _members(env.observation_space), _members(env.action_space)


def _members(space: gym.Space) -> range:
    if not isinstance(space, gym.spaces.Discrete):
        raise MDPError(f"a table of transitions needs Discrete spaces, not {space}")
    return range(int(space.start), int(space.start + space.n))


def _numbered(table: Any, members: range) -> Iterable[tuple[int, Any]]:
    return table.items() if isinstance(table, Mapping) else enumerate(table, members.start)


def _position(member: int, members: range) -> int:
    if operator.index(member) not in members:
        raise ValueError(f"{member} is outside {members[0]} to {members[-1]}")
    return member - members.start


def grid_arrays(grid: Grid) -> dict[str, Any]:
    chances, next_states, rewards = grid.outcomes()
    first_entries = np.arange(0, next_states.size + 1, next_states.shape[-1])
    return {
        "P": csr_array(
            (chances.ravel(), next_states.ravel(), first_entries),
            shape=(len(first_entries) - 1, len(next_states)),
        ),
        "R": (chances * rewards).sum(axis=-1),
        "terminal": ~grid.free.ravel(),
        "start": grid.start,
    }


def archive_arrays(path: Path) -> dict[str, Any]:
    try:
        with np.lib.npyio.NpzFile(path.open("rb"), own_fid=True, allow_pickle=False) as archive:
            arrays = dict(archive)
    except (OSError, ValueError, EOFError, BadZipFile, zlib.error) as error:
        raise DataError(f"cannot read {path} as an .npz file of numbers: {error}") from error
    for name in arrays:
        if name not in ARCHIVE_NAMES:
            raise DataError(f"{path} holds an array {name!r}: {suggest(name, ARCHIVE_NAMES)}")
    parts = tuple(arrays.pop(name) for name in SPARSE_PARTS if name in arrays)
    if "R" not in arrays or len(parts) != (0 if "P" in arrays else len(SPARSE_PARTS)):
        raise DataError(f"{path} must hold R, and either P or {', '.join(SPARSE_PARTS)}")
    if parts:
        try:
            arrays["P"] = csr_array(parts, shape=(len(parts[-1]) - 1, len(arrays["R"])))
        except (TypeError, ValueError) as error:
            raise DataError(f"{path} does not hold P as a CSR matrix: {error}") from error
    return arrays
