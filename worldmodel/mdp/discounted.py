"""The iterative methods for gamma < 1. They differ only in what they do between backups."""

from collections.abc import Callable, Generator
from itertools import count

import numpy as np

from worldmodel.errors import MDPError
from worldmodel.mdp.bellman import Backup, Bellman
from worldmodel.mdp.chain import Chain
from worldmodel.mdp.gauss_seidel import spread_from_goals
from worldmodel.mdp.model import MDP
from worldmodel.mdp.solution import Solution

Guesses = Generator[np.ndarray, Backup, None]
"""Yields values, and is sent their backup."""
Method = Callable[[MDP, np.ndarray | None, float], Guesses]
"""Takes the MDP, any values to start from, and the residual that is good enough."""

EVALUATION_STEPS = 20  # between the backups of modified policy iteration
FORCING = 0.03  # the share of a backup's residual that `auto` leaves when it evaluates the policy
CREEPING = 8  # backups, after which policy iteration may be advancing by one state at a time


def iterate(
    mdp: MDP, method: Method, tol: float, initial: np.ndarray | None, max_iterations: int
) -> Solution:
    """Back up the guesses of a method until one proves to be within `tol` of the optimum."""
    gamma, bellman = mdp.gamma, Bellman(mdp)
    guesses = method(mdp, initial, tol * (1 - gamma) / 2)
    values = next(guesses)
    for iterations in range(1, max_iterations + 1):
        backup = bellman(values)
        bound = (gamma * backup.residual + backup.noise) / (1 - gamma)
        only_rounding = backup.residual + (1 - gamma) * abs(backup.shift) <= 2 * backup.noise
        if bound <= tol or only_rounding:
            return Solution(mdp, backup.values + backup.shift, backup.policy, bound, iterations)
        values = guesses.send(backup)
    raise MDPError(
        f"after max_iterations={max_iterations} the error may still be {bound:.3g}, "
        f"which is above tol={tol:g}"
    )


def value_iteration(mdp: MDP, initial: np.ndarray | None, residual: float) -> Guesses:
    backup = yield _or_zeros(initial, mdp)
    while True:
        backup = yield backup.values


def policy_iteration(mdp: MDP, initial: np.ndarray | None, residual: float) -> Guesses:
    backup = yield _or_zeros(initial, mdp)
    while True:
        backup = yield Chain.of(mdp, backup.policy).solve(backup.values)


def modified_policy_iteration(mdp: MDP, initial: np.ndarray | None, residual: float) -> Guesses:
    backup = yield _or_zeros(initial, mdp)
    while True:
        chain, values = Chain.of(mdp, backup.policy), backup.values
        for _ in range(EVALUATION_STEPS):
            values = chain.step(values)
        backup = yield values


def auto(mdp: MDP, initial: np.ndarray | None, residual: float) -> Guesses:
    """Policy iteration that evaluates each policy only as well as it deserves.

    Where value has far to travel from a few goals, one wave of Gauss-Seidel carries it first.
    """
    if initial is None:  # the backup of zeros, without reading P
        policy = mdp.available_rewards.argmax(axis=1)
        values = mdp.R[np.arange(mdp.states), policy]
        backup = Backup(values, policy, float(np.ptp(values)) / 2, shift=0.0, noise=0.0)
    else:
        backup = yield initial
    first_residual, accuracy, may_spread = backup.residual, np.inf, True
    for iteration in count():
        # Always tightening makes this exact policy iteration in the end, which cannot cycle.
        accuracy = max(min(0.8 * accuracy, FORCING * backup.residual), residual)
        chain = Chain.of(mdp, backup.policy)
        values, solved = chain.try_quickly(backup.values, accuracy)
        creeping = iteration >= CREEPING and backup.residual > first_residual * 0.5**iteration
        if may_spread and (creeping or not solved):
            may_spread = False
            spread = spread_from_goals(mdp, max(residual, chain.noise(values)))
            if spread is not None:
                values, solved = spread, True
        backup = yield values if solved else chain.solve_patiently(values, accuracy)


def _or_zeros(values: np.ndarray | None, mdp: MDP) -> np.ndarray:
    return np.zeros(mdp.states) if values is None else values
