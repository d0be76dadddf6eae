"""Search over every deterministic policy, for teaching and for checking the other methods."""

import math

import numpy as np

from worldmodel.errors import MDPError
from worldmodel.mdp.model import MDP
from worldmodel.mdp.rows import Rows, kernel, rows_of

MOST_POLICIES = 1_000_000
MOST_STATES = 64
BATCH = 1024
ALMOST_ONE = 1 - 1e-9  # keeps the equations of a policy that never ends solvable
EPISODE_CAP = 100  # steps
ROUND_EPISODES = 20_000  # from each state, shared among the policies that are still in the race


def all_policies(mdp: MDP) -> np.ndarray:
    """(policies, S). Of the actions that end the episode at once, only the best is tried."""
    final = (np.diff(mdp.P.indptr) == 0).reshape(mdp.R.shape)
    best_final = np.where(final, mdp.available_rewards, -np.inf).argmax(axis=1)
    choices = mdp.available & (~final | (np.arange(mdp.actions) == best_final[:, None]))
    counts = choices.sum(axis=1)
    digits = np.log10(counts).sum()
    if digits > math.log10(MOST_POLICIES) + 1e-9 or mdp.states > MOST_STATES:
        count = f"{counts.prod():,}" if digits < 15 else f"about 10^{digits:.0f}"
        raise MDPError(
            f"brute force takes at most {MOST_POLICIES:,} policies and {MOST_STATES} states, and "
            f"this MDP has {count} policies and {mdp.states:,} states: use the method 'auto'"
        )
    policies = np.empty((counts.prod(), mdp.states), np.min_scalar_type(mdp.actions))
    numbers = np.arange(len(policies))
    for state in range(mdp.states):
        numbers, digit = np.divmod(numbers, counts[state])
        policies[:, state] = np.flatnonzero(choices[state])[digit]
    return policies


def best_by_equations(mdp: MDP, policies: np.ndarray) -> np.ndarray:
    """The policy whose exact values have the greatest sum."""
    states, gamma = np.arange(mdp.states), min(mdp.gamma, ALMOST_ONE)
    P = mdp.P.toarray().reshape(*mdp.R.shape, mdp.states)
    equations = np.eye(mdp.states)[:, None] - gamma * P
    totals = [
        np.linalg.solve(equations[states, batch], mdp.R[states, batch, None]).sum(axis=(1, 2))
        for batch in np.split(policies, range(BATCH, len(policies), BATCH))
    ]
    return policies[np.concatenate(totals).argmax()]


def best_by_sampling(mdp: MDP, policies: np.ndarray, seed: int) -> np.ndarray:
    """The winner of a race in which each round of sampled returns keeps the best quarter."""
    rows = rows_of(mdp.P)
    while len(policies) > 1:
        episodes = max(1, ROUND_EPISODES // len(policies))
        totals = _sampled_returns(rows, mdp.R, mdp.gamma, policies, episodes, seed + len(policies))
        policies = policies[np.argsort(-totals)[: math.ceil(len(policies) / 4)]]
    return policies[0]


@kernel
def _sampled_returns(
    rows: Rows, rewards: np.ndarray, gamma: float, policies: np.ndarray, episodes: int, seed: int
) -> np.ndarray:
    """For each policy, the sum of the returns of so many `episodes` from each state."""
    starts, columns, chances = rows
    states, actions = rewards.shape
    np.random.seed(seed)  # noqa: NPY002 (numba's own generator, not numpy's global one)
    totals = np.zeros(len(policies))
    for index in range(len(policies)):
        for episode in range(episodes * states):
            state, weight = episode % states, 1.0
            for _ in range(EPISODE_CAP):
                row = state * actions + policies[index, state]
                totals[index] += weight * rewards[state, policies[index, state]]
                weight *= gamma
                draw = np.random.random()  # noqa: NPY002
                for entry in range(starts[row], starts[row + 1]):
                    state, draw = columns[entry], draw - chances[entry]
                    if draw < 0:
                        break
                if draw >= 0:  # it fell on what the row lacks of 1
                    break
    return totals
