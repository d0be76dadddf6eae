"""Every method against independent answers, on problems that reach each of the solver's paths."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.sparse import csr_array

from worldmodel.mdp import MDP, Grid, chain, evaluate_policy, solve, sweep
from worldmodel.mdp.gauss_seidel import spread_from_goals
from worldmodel.mdp.solver import ITERATIVE


def random_mdp(seed, states, gamma, reach=None):
    """Rows as a learned model makes them: unsorted, with repeats, and some that may end."""
    rng = np.random.default_rng(seed)
    actions, width, reach = rng.integers(1, 4), rng.integers(1, 4), reach or states
    shape = states, actions, width
    columns = (np.arange(states)[:, None, None] + rng.integers(-reach, reach + 1, shape)) % states
    chances = rng.dirichlet(np.ones(width), shape[:2])
    R = rng.normal(size=shape[:2]).round(seed % 3)
    if seed % 2 or gamma == 1:
        chances *= rng.choice([1, 1, 1, 0.9, 0], (states, actions, 1))
    if gamma == 1:  # no cycle pays, and action 0 can always end
        chances[:, 0] *= 0.95
        R = np.where(chances.sum(axis=2) > 0.99, -abs(R) - 0.01, R)
    available = rng.random(shape[:2]) < 0.8
    available[:, 0] = True
    starts = np.arange(R.size + 1) * width
    P = csr_array((chances.ravel(), columns.ravel(), starts), shape=(R.size, states))
    return MDP(P, R, gamma, available)


def maze(gamma, side=40):
    walls = np.random.default_rng(0).random((side, side)) < 0.1
    exits = np.full(walls.shape, np.nan)
    walls[0, 0], exits[0, 0] = False, 1
    return MDP.from_grid(Grid(walls, exits, ~walls), gamma)


def linear_program(mdp):
    """The least values that no available action can improve on."""
    rows = np.flatnonzero(mdp.available)
    constraints = mdp.gamma * mdp.P.toarray()[rows] - np.eye(mdp.states)[rows // mdp.actions]
    return linprog(np.ones(mdp.states), constraints, -mdp.R.ravel()[rows], bounds=(None, None)).x


@pytest.mark.parametrize("gamma", [0, 0.9, 0.995, 1])
@pytest.mark.parametrize("seed", range(12))
def test_all_methods_match_a_linear_program_and_brute_force(seed, gamma):
    mdp = random_mdp(seed, 6, gamma)
    optimum = linear_program(mdp)
    for method in (*ITERATIVE, "brute-force"):
        solution = solve(mdp, method)
        assert abs(solution.values - optimum).max() <= solution.error_bound + 1e-9 <= 1.01e-6
        assert evaluate_policy(mdp, solution.policy) == pytest.approx(optimum, abs=2e-6)
    q = sweep(mdp, np.zeros(6), tol=1e-10, limit=10**5)
    assert q == pytest.approx(mdp.action_values(optimum), abs=1e-6)


@pytest.mark.parametrize("gamma", [0.99, 1])
@pytest.mark.parametrize("reach", [2, 20, None])
@pytest.mark.parametrize("seed", range(6))
def test_the_bound_is_true_at_every_tolerance(seed, reach, gamma):
    mdp = random_mdp(seed, 400, gamma, reach)
    optimum = linear_program(mdp)
    initial = np.random.default_rng(seed).normal(500, 100, 400) if seed > 3 else None
    for method in ("auto", "modified-policy-iteration"):
        for tol in (10, 0.01, 1e-6):
            solution = solve(mdp, method, tol=tol, initial=initial)
            assert abs(solution.values - optimum).max() <= solution.error_bound + 1e-8
            assert solution.error_bound <= tol


@pytest.mark.parametrize("seed", range(4))
def test_sampled_search_reports_how_far_off_it_is(seed):
    mdp = random_mdp(seed, 5, 0.8)
    solution = solve(mdp, "brute-force-sampled")
    assert abs(solution.values - linear_program(mdp)).max() <= solution.error_bound + 1e-9 < 0.1


@pytest.mark.parametrize("seed", range(4))
def test_a_horizon_matches_plain_backward_induction(seed):
    mdp, values = random_mdp(seed, 50, 0.95), np.zeros(50)
    for _ in range(30):
        values = mdp.action_values(values).max(axis=1)
    assert solve(mdp, horizon=30).values == pytest.approx(values, abs=1e-12)


def test_one_wave_solves_a_maze():
    mdp = maze(0.999)
    values = spread_from_goals(mdp, residual=1e-10)
    assert values == pytest.approx(solve(mdp, "policy-iteration").values, abs=1e-6)
    assert solve(mdp).iterations <= 2


def test_no_wave_starts_where_no_goal_stands_out():
    mdp = maze(0.999)
    rewards = np.random.default_rng(0).random(mdp.R.shape)
    assert spread_from_goals(replace(mdp, R=rewards, gamma=0.5), residual=1e-10) is None


def test_sparse_factorisation_takes_over_when_krylov_stalls(monkeypatch):
    mdp = maze(0.999)
    solution = solve(mdp)
    monkeypatch.setattr(chain, "KRYLOV_LIMIT", 0)
    assert evaluate_policy(mdp, solution.policy) == pytest.approx(solution.values, abs=2e-6)
