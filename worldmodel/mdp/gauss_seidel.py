"""Backups in place, so that each state sees the newest values of the others."""

import numba
import numpy as np

from worldmodel.errors import MDPError
from worldmodel.mdp.graphs import UNREACHED, Graph, predecessors, steps_to
from worldmodel.mdp.model import MDP
from worldmodel.mdp.rows import (
    Rows,
    expectation,
    fold_self_loops,
    kernel,
    rows_of,
    stay_and_mass,
    take_rows,
)

GOAL_CONTRAST = 30  # how many times more than a typical state a goal gains from the first backup
WAVE_SPEED = 2  # layers of states that the front takes in after each sweep behind it
# After so many sweeps a state that has not settled is left to policy iteration. That costs more
# the more layers there are, so the wave waits longer then.
SHORTEST_WAKE, LONGEST_WAKE = 150, 500
SKIP_COST = 0.02  # of passing over a settled state, in backups


def sweep(mdp: MDP, values: np.ndarray, *, tol: float, limit: int) -> np.ndarray:
    """Improve `values` (S,) in place, and return Q (S, A), with -inf where unavailable.

    Stops after `limit` sweeps, or one that changes no value by `tol`. Nothing is guaranteed:
    this is for replanning after a small change to a model.
    """
    if values.shape != (mdp.states,) or values.dtype != float:
        raise MDPError(f"values must be {mdp.states} float64s, not {values.shape} {values.dtype}")
    rows, rewards, gamma = rows_of(mdp.P), mdp.available_rewards, float(mdp.gamma)
    _sweep(*fold_self_loops(rows, rewards, gamma), values, float(tol), limit)
    return _look_ahead(rows, rewards, gamma, values)


def spread_from_goals(mdp: MDP, residual: float) -> np.ndarray | None:
    """Values with about this Bellman `residual`, or None unless a few goal states stand out.

    Values start at a floor and rise in a wave that moves out from the goals. The states behind
    its front settle before it moves far, so each takes a number of backups that does not grow
    with the size of the MDP.
    """
    rows, rewards, gamma = rows_of(mdp.P), mdp.available_rewards, float(mdp.gamma)
    floor, rise = _floor_and_rise(rows, rewards, gamma)
    if np.median(rise) * GOAL_CONTRAST > rise.max():
        return None

    distance = steps_to(rise >= rise.max() / 2, rows)
    order = np.argsort(distance, kind="stable")
    rank = np.empty(mdp.states, np.uint32)
    rank[order] = np.arange(mdp.states)
    layer_ends = np.bincount(distance[distance != UNREACHED]).cumsum()
    fronts = np.append(layer_ends[::WAVE_SPEED], mdp.states)

    # Renumbered by distance, the states of the wave lie together in memory.
    picks = order[:, None] * mdp.actions + np.arange(mdp.actions)
    starts, columns, chances = take_rows(rows, picks.ravel())
    rows = starts, rank.take(columns), chances
    rows, rewards = fold_self_loops(rows, rewards.take(order, axis=0), gamma)
    values = np.full(mdp.states, floor)
    graph = predecessors(rows, mdp.states, mdp.actions)
    _run_wave(rows, rewards, graph, fronts, values, residual)
    return values[rank]


@numba.njit(inline="always")
def _best_value(rows: Rows, rewards: np.ndarray, values: np.ndarray, state: int) -> float:
    actions = rewards.shape[1]
    best = -np.inf
    for action in range(actions):
        value = rewards[state, action] + expectation(rows, state * actions + action, values)
        best = value if value > best else best
    return best


@kernel
def _sweep(rows: Rows, rewards: np.ndarray, values: np.ndarray, tol: float, limit: int) -> None:
    states = len(values)
    for count in range(limit):
        change = 0.0
        for step in range(states):
            state = states - 1 - step if count % 2 else step  # value may flow either way
            best = _best_value(rows, rewards, values, state)
            best = best if best > -np.inf else 0.0
            change = max(change, abs(best - values[state]))
            values[state] = best
        if change < tol:
            break


@kernel
def _look_ahead(rows: Rows, rewards: np.ndarray, gamma: float, values: np.ndarray) -> np.ndarray:
    """`MDP.action_values`, without the cost of a call to scipy."""
    states, actions = rewards.shape
    q = np.empty((states, actions))
    for state in range(states):
        for action in range(actions):
            future = expectation(rows, state * actions + action, values)
            q[state, action] = rewards[state, action] + gamma * future
    return q


@kernel
def _floor_and_rise(rows: Rows, rewards: np.ndarray, gamma: float) -> tuple[float, np.ndarray]:
    """The highest constant that no backup lowers, and what a state's own backups add to it."""
    states, actions = rewards.shape
    floor, rise = np.inf, np.zeros(states)
    for state in range(states):
        for_ever = -np.inf
        for action in range(actions):
            _, mass = stay_and_mass(rows, state * actions + action, state)
            for_ever = max(for_ever, rewards[state, action] / (1 - gamma * mass))
        floor = min(floor, for_ever)
    for state in range(states):
        for action in range(actions):
            stay, mass = stay_and_mass(rows, state * actions + action, state)
            gain = rewards[state, action] - (1 - gamma * mass) * floor
            rise[state] = max(rise[state], gain / (1 - gamma * stay))
    return floor, rise


@kernel
def _run_wave(
    rows: Rows,
    rewards: np.ndarray,
    graph: Graph,
    fronts: np.ndarray,
    values: np.ndarray,
    residual: float,
) -> None:
    """Sweep the stale states behind each of the `fronts` in turn, and then those that are left."""
    starts, sources = graph
    states, wake = len(values), min(SHORTEST_WAKE + WAVE_SPEED * len(fronts), LONGEST_WAKE)
    stale = np.ones(states, np.bool_)
    count, tail, budget = 0, 0, float(wake * states)
    while count <= len(fronts) or (tail < states and budget > 0):
        front = fronts[min(count, len(fronts) - 1)]
        if count == len(fronts):
            tail = 0
        elif wake <= count < len(fronts):  # slow states must not hold up the front
            tail = max(tail, fronts[count - wake])
        first, tail = tail, front
        count += 1
        budget -= SKIP_COST * (front - first)
        for state in range(first, front):
            if stale[state]:
                stale[state] = False
                budget -= 1
                best = _best_value(rows, rewards, values, state)
                if abs(best - values[state]) > residual:
                    values[state] = best
                    for edge in range(starts[state], starts[state + 1]):
                        stale[sources[edge]] = True
                        tail = min(tail, sources[edge])
