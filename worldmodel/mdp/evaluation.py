"""The exact values of a given policy."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, diags_array
from scipy.sparse.csgraph import connected_components

from worldmodel.errors import MDPError
from worldmodel.mdp import checks
from worldmodel.mdp.chain import Chain
from worldmodel.mdp.graphs import can_reach
from worldmodel.mdp.model import MDP
from worldmodel.mdp.rows import ROUNDING, rows_of, square_matrix


def evaluate_policy(mdp: MDP, policy: ArrayLike, horizon: int | None = None) -> np.ndarray:
    """The expected return (S,) from each state, within `horizon` steps if one is given.

    `policy` holds actions (S,), probabilities (S, A), or integer actions for each step
    (horizon, S). With gamma = 1 and no horizon, a state that may collect rewards for ever has
    the value inf or -inf, or NaN if their sum has no limit.
    """
    table = checks.numbers("policy", policy)
    if horizon is None:
        chain = _chain(mdp, table)
        return chain.solve_exactly() if mdp.gamma < 1 else _total_reward(chain)
    checks.count("horizon", horizon)
    is_schedule = table.shape == (horizon, mdp.states) and np.asarray(policy).dtype.kind in "iu"
    values = np.zeros(mdp.states)
    for step in reversed(range(horizon)):
        if is_schedule or step == horizon - 1:
            chain = _chain(mdp, table[step] if is_schedule else table)
        values = chain.step(values)
    return values


def _chain(mdp: MDP, policy: np.ndarray) -> Chain:
    states = np.arange(mdp.states)
    if policy.shape == states.shape:
        checks.refuse(~np.isin(policy, range(mdp.actions)), "there is no action {:g}", policy)
        actions = policy.astype(np.int64)
        checks.refuse(~mdp.available[states, actions], "action {} is not available", actions)
        return Chain.of(mdp, actions)
    if policy.shape != mdp.R.shape:
        raise MDPError(
            f"a policy must have shape {states.shape} or {mdp.R.shape}, not {policy.shape}"
        )
    checks.refuse(~(policy >= 0), "the policy's probability is {}", policy)
    checks.refuse((policy > 0) & ~mdp.available, "unavailable, yet has probability {}", policy)
    total = policy.sum(axis=1)
    checks.refuse(abs(total - 1) > checks.SUM_TOLERANCE, "the policy sums to {:.6g}, not 1", total)
    state, action = np.nonzero(policy)
    weights = csr_array(
        (policy[state, action] / total[state], (state, state * mdp.actions + action)),
        shape=(mdp.states, mdp.R.size),
    )
    return Chain(rows_of(weights @ mdp.P), weights @ mdp.R.ravel(), float(mdp.gamma))


def _total_reward(chain: Chain) -> np.ndarray:
    P = square_matrix(chain.rows).copy()
    P.sum_duplicates()
    P.eliminate_zeros()
    _, component = connected_components(P, connection="strong")
    source, target = P.nonzero()
    leaky = np.append(
        source[component[source] != component[target]], np.flatnonzero(P.sum(axis=1) < 1 - ROUNDING)
    )
    recurrent = ~np.isin(component, component[leaky])

    # Cut each endless class at one state, whose value is then what a round trip from it pays.
    cut = np.zeros_like(recurrent)
    cut[np.unique(component, return_index=True)[1]] = True
    cut &= recurrent
    cut_rows = rows_of(P @ diags_array(1.0 * ~cut))
    values = Chain(cut_rows, chain.rewards, 1.0).solve_exactly()
    stakes = Chain(cut_rows, abs(chain.rewards), 1.0).solve_exactly()
    paying = cut & can_reach(recurrent & (chain.rewards != 0), chain.rows)
    gains = can_reach(paying & (values >= -ROUNDING * stakes), chain.rows)
    loses = can_reach(paying & (values <= ROUNDING * stakes), chain.rows)
    return np.select([gains & loses, gains, loses], [np.nan, np.inf, -np.inf], values)
