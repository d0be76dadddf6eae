"""Total reward, gamma = 1: policy iteration among the policies that end or come to rest.

A state is at rest if some policy stays clear of every reward from there on.
"""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from worldmodel.errors import MDPError
from worldmodel.mdp.chain import Chain
from worldmodel.mdp.graphs import UNREACHED, Graph, can_reach, predecessors, steps_to
from worldmodel.mdp.model import MDP
from worldmodel.mdp.rows import ROUNDING, kernel, rows_of
from worldmodel.mdp.solution import Solution


def maximise_total(mdp: MDP, policy: np.ndarray, max_iterations: int) -> Solution:
    """Improve `policy` until no action is better by more than rounding can explain."""
    restful = mdp.available & (mdp.R == 0)
    _keep_restful(predecessors(rows_of(mdp.P), mdp.states, 1), restful)
    stoppable = _with_stop_action(mdp, restful.any(axis=1))
    ends = stoppable.available & (stoppable.P.sum(axis=1) < 1 - ROUNDING).reshape(mdp.states, -1)
    policy = np.where(_trapped(stoppable, ends, policy), _way_out(stoppable, ends), policy)

    states = np.arange(mdp.states)
    values = steps = np.zeros(mdp.states)
    for iterations in range(1, max_iterations + 1):
        chain = Chain.of(stoppable, policy)
        values = chain.solve_exactly(values)
        steps = replace(chain, rewards=np.ones(mdp.states)).solve(steps, residual=0.1)
        longest = steps.max() / 0.9
        q = stoppable.action_values(values)
        residual = abs(q[states, policy] - values).max() + chain.noise(values)
        advantage = q.max(axis=1) - q[states, policy]
        better = advantage > 2 * residual * longest
        if not better.any():
            policy = np.where(policy == mdp.actions, restful.argmax(axis=1), policy)
            bound = float((residual + advantage.max()) * longest)
            return Solution(mdp, values, policy, bound, iterations)
        policy = np.where(better, q.argmax(axis=1), policy)
        # A strict improvement gives up ending only for a cycle that pays.
        if (trapped := _trapped(stoppable, ends, policy)).any():
            raise MDPError(
                f"the values are unbounded: from state {trapped.argmax()}, a cycle pays a positive "
                "reward for ever. Use a gamma below 1, or a horizon"
            )
    raise MDPError(f"after max_iterations={max_iterations} the policy was still improving")


def _with_stop_action(mdp: MDP, at_rest: np.ndarray) -> MDP:
    """The MDP with one more action, which ends the episode unpaid in the states `at_rest`."""
    lengths = np.pad(np.diff(mdp.P.indptr).reshape(mdp.R.shape), ((0, 0), (0, 1)))
    starts = np.append(0, lengths.cumsum()).astype(np.int32)
    return MDP(
        csr_array((mdp.P.data, mdp.P.indices, starts), shape=(lengths.size, mdp.states)),
        np.column_stack([mdp.R, np.zeros(mdp.states)]),
        mdp.gamma,
        np.column_stack([mdp.available, at_rest]),
    )


def _trapped(mdp: MDP, ends: np.ndarray, policy: np.ndarray) -> np.ndarray:
    """The states from which `policy` never ends."""
    return ~can_reach(ends[np.arange(mdp.states), policy], Chain.of(mdp, policy).rows)


def _way_out(mdp: MDP, ends: np.ndarray) -> np.ndarray:
    """A policy that is sure to end: each action is the likeliest to come nearer to an ending."""
    starts, columns, chances = rows_of(mdp.P)
    row = np.repeat(np.arange(mdp.R.size), np.diff(starts))
    chances = chances * mdp.available.ravel()[row]
    distance = steps_to(ends.max(axis=1), (starts, columns, chances))
    if (distance == UNREACHED).any():
        raise MDPError(
            f"the values are unbounded or have no limit: from state {distance.argmax()}, no policy "
            "ever ends or stops collecting rewards. Use a gamma below 1, or a horizon"
        )
    nearer = distance[columns] < distance[row // mdp.actions]
    progress = np.bincount(row, chances * nearer, mdp.R.size).reshape(mdp.R.shape)
    return (progress + ends).argmax(axis=1)


@kernel
def _keep_restful(rows_into: Graph, restful: np.ndarray) -> None:
    """Strike from `restful` (S, A) each action that may lead to a state with none left."""
    starts, rows = rows_into
    states, actions = restful.shape
    left, restless = np.zeros(states, np.int64), np.empty(states, np.int64)
    size = 0
    for state in range(states):
        for action in range(actions):
            left[state] += restful[state, action]
        restless[size] = state
        size += left[state] == 0
    while size:
        size -= 1
        target = restless[size]
        for edge in range(starts[target], starts[target + 1]):
            state, action = rows[edge] // actions, rows[edge] % actions
            if restful[state, action]:
                restful[state, action] = False
                left[state] -= 1
                if left[state] == 0:
                    restless[size] = state
                    size += 1
