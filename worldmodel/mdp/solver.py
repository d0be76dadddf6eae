"""`solve`: from an MDP and a method's name to the code that does the work."""

import logging
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from worldmodel.errors import SettingsError, suggest
from worldmodel.mdp import brute_force, checks, discounted
from worldmodel.mdp.bellman import Bellman
from worldmodel.mdp.evaluation import evaluate_policy
from worldmodel.mdp.model import MDP
from worldmodel.mdp.solution import Solution
from worldmodel.mdp.undiscounted import maximise_total

log = logging.getLogger(__name__)

ITERATIVE: dict[str, discounted.Method] = {
    "auto": discounted.auto,
    "value-iteration": discounted.value_iteration,
    "policy-iteration": discounted.policy_iteration,
    "modified-policy-iteration": discounted.modified_policy_iteration,
}
METHODS = (*ITERATIVE, "brute-force", "brute-force-sampled")
LARGEST_SCHEDULE = 10**9  # horizon times states


def solve(
    mdp: MDP,
    method: str = "auto",
    *,
    tol: float = 1e-6,
    horizon: int | None = None,
    initial: ArrayLike | None = None,
    max_iterations: int = 1_000_000,
    seed: int = 0,
) -> Solution:
    """The optimal values and policy of a finite MDP.

    Args:
        mdp: the problem.
        method: "auto", "value-iteration", "policy-iteration", "modified-policy-iteration",
            "brute-force" or "brute-force-sampled".
        tol: the largest error allowed in any value. If rounding or sampling leaves more, a
            warning is logged and `error_bound` says how much.
        horizon: the number of steps that count. Backward induction then gives the exact answer.
        initial: (S,), values to start from, such as those of a similar problem.
        max_iterations: the number of backups after which to give up with an error.
        seed: for the returns of "brute-force-sampled".
    """
    if not isinstance(mdp, MDP):
        raise SettingsError(f"solve needs an MDP, such as MDP.from_env makes, not {type(mdp)}")
    if method not in METHODS:
        raise SettingsError(f"unknown method {method!r}: {suggest(str(method), METHODS)}")
    if not tol > 0:
        raise SettingsError(f"tol must be above 0, not {tol}")
    checks.count("max_iterations", max_iterations)
    if initial is not None:
        initial = checks.numbers("initial", initial, (mdp.states,))
        checks.refuse(~np.isfinite(initial), "the initial value is {}", initial)

    if horizon is not None:
        if method not in ("auto", "value-iteration"):
            raise SettingsError(f"a horizon needs 'auto' or 'value-iteration', not {method!r}")
        solution = _induct_backward(mdp, horizon)
    elif method not in ITERATIVE:
        solution = _search(mdp, tol, seed if method == "brute-force-sampled" else None)
    elif mdp.gamma < 1:
        solution = discounted.iterate(mdp, ITERATIVE[method], tol, initial, max_iterations)
    else:
        # No residual bounds the error at gamma = 1, so the method only finds a policy to finish.
        nearby = replace(mdp, gamma=1 - 1 / min(max(mdp.states, 100), 10_000))
        rough = 1e-3 * abs(mdp.R[mdp.available]).max() or tol
        draft = discounted.iterate(nearby, ITERATIVE[method], rough, initial, max_iterations)
        solution = maximise_total(mdp, draft.policy, max_iterations)
    if solution.error_bound > tol:
        log.warning("the values are only sure to within %.3g, not %g", solution.error_bound, tol)
    return solution


def _induct_backward(mdp: MDP, horizon: int) -> Solution:
    checks.count("horizon", horizon)
    if int(horizon) * mdp.states > LARGEST_SCHEDULE:
        raise SettingsError(
            f"a policy for {horizon:,} steps in {mdp.states:,} states is too large: "
            f"the limit is {LARGEST_SCHEDULE:,} entries"
        )
    bellman, values, rounding = Bellman(mdp), np.zeros(mdp.states), 0.0
    schedule = np.empty((horizon, mdp.states), np.min_scalar_type(-mdp.actions))
    for step in reversed(range(horizon)):
        backup = bellman(values)
        next_values, values, schedule[step] = values, backup.values, backup.policy
        rounding = mdp.gamma * rounding + backup.noise
    return Solution(mdp, values, backup.policy, rounding, horizon, schedule, next_values)


def _search(mdp: MDP, tol: float, sampling_seed: int | None) -> Solution:
    policies = brute_force.all_policies(mdp)
    optimum = solve(mdp, tol=tol / 4)  # only to bound the error, and to refuse unbounded values
    if sampling_seed is None:
        policy = brute_force.best_by_equations(mdp, policies)
    else:
        policy = brute_force.best_by_sampling(mdp, policies, sampling_seed)
    values = evaluate_policy(mdp, policy)
    checks.refuse(~np.isfinite(values), "the best policy found never ends: use 'auto'", values)
    bound = float(abs(values - optimum.values).max()) + optimum.error_bound
    return Solution(mdp, values, policy.astype(np.int64), bound, len(policies))
