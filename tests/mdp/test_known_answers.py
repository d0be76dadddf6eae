"""Problems on which other solvers have been reported to go wrong."""

import gymnasium as gym
import numpy as np
import pytest
from scipy.sparse import csr_array

from worldmodel.errors import MDPError, SettingsError
from worldmodel.mdp import MDP, evaluate_policy, solve, sweep
from worldmodel.mdp.solver import ITERATIVE, METHODS

TWO_STATES = MDP.from_arrays(
    [[[0.5, 0.5], [0, 1]], [[0.8, 0.2], [0.1, 0.9]]], [[5, 10], [-1, 2]], gamma=0.99
)


def one_action(rows, rewards, gamma=1.0):
    P = csr_array(np.array(rows, float))
    return MDP(P, np.array(rewards, float)[:, None], gamma, np.ones((len(rows), 1), bool))


@pytest.mark.parametrize("method", METHODS)
def test_a_good_policy_is_not_yet_the_right_values(method):
    solution = solve(TWO_STATES, method)
    assert solution.values[0] == pytest.approx(392.30, abs=0.005)
    assert solution.q.max(axis=1) == pytest.approx(solution.values, abs=2e-6)


@pytest.mark.parametrize("method", METHODS)
def test_one_state_with_a_long_horizon(method):
    mdp = MDP.from_arrays([[[1]]], [[1]], gamma=0.999)
    assert solve(mdp, method).values == pytest.approx([1000], abs=1e-6)


def test_an_iteration_cap_is_an_error():
    with pytest.raises(MDPError, match="max_iterations=3"):
        solve(TWO_STATES, "value-iteration", max_iterations=3)


def test_a_tolerance_below_rounding_gives_an_honest_bound(caplog):
    solution = solve(one_action([[1]], [1e12], gamma=0.75), tol=1e-9)
    assert abs(solution.values[0] - 4e12) <= solution.error_bound
    assert solution.error_bound > 1e-9
    assert "only sure to within" in caplog.text


@pytest.mark.parametrize("gamma", [0.99, 1])
def test_policy_iteration_stops_among_ties(gamma):
    P = 0.9 * np.random.default_rng(0).dirichlet(np.ones(30), (30, 40))
    mdp = MDP.from_arrays(P, np.ones((30, 40)), gamma, ending=np.full((30, 40), 0.1))
    solution = solve(mdp, "policy-iteration", max_iterations=5)
    assert solution.values == pytest.approx(1 / (1 - 0.9 * gamma))


@pytest.mark.parametrize("method", ITERATIVE)
def test_tied_actions_still_reach_the_goal(method):
    mdp = MDP.from_env(gym.make("FrozenLake-v1", is_slippery=False), gamma=1)
    assert evaluate_policy(mdp, solve(mdp, method).policy, horizon=16)[0] == 1


@pytest.mark.parametrize("method", METHODS)
def test_a_cycle_that_pays_is_unbounded(method):
    P = [[[0, 1], [0, 0]], [[1, 0], [0, 0]]]
    mdp = MDP.from_arrays(P, [[2, 5], [-1, 5]], gamma=1, ending=[[0, 1], [0, 1]])
    with pytest.raises(MDPError, match="unbounded"):
        solve(mdp, method)


def test_a_cost_with_no_way_out_is_unbounded():
    with pytest.raises(MDPError, match=r"unbounded.*state 1"):
        solve(one_action([[0, 0], [0, 1]], [0, -1]))


def test_resting_for_ever_can_beat_every_ending():
    mdp = MDP.from_arrays([[[0], [1]]], [[-1, 0]], gamma=1, ending=[[1, 0]])
    solution = solve(mdp)
    assert (solution.values[0], solution.policy[0]) == (0, 1)


def test_a_cycle_whose_sum_has_no_limit_is_not_an_answer():
    P = [[[0, 1], [0, 0]], [[1, 0], [0, 0]]]
    mdp = MDP.from_arrays(P, [[1, -5], [-1, -5]], gamma=1, ending=[[0, 1], [0, 1]])
    assert solve(mdp).values == pytest.approx([-4, -5])
    with pytest.raises(MDPError, match="never ends"):
        solve(mdp, "brute-force")


def test_a_million_states_stay_sparse():
    states = 1_000_000
    ring = csr_array((np.ones(states), np.roll(np.arange(states), 1), np.arange(states + 1)))
    R = np.arange(states)[:, None] % 2
    values = solve(MDP.from_arrays(ring, R, gamma=0.5)).values
    assert abs(values - (2 + 2 * R[:, 0]) / 3).max() < 1e-6


@pytest.mark.parametrize("method", METHODS)
def test_unavailable_actions_are_never_chosen(method):
    mdp = MDP.from_arrays([[[0], [1], [1]]], [[9, -1, -np.inf]], 0.5, available=[[0, 1, 1]])
    solution = solve(mdp, method)
    assert solution.policy == [1]
    assert solution.q[0] == pytest.approx([-np.inf, -2, -np.inf])


@pytest.mark.parametrize(
    ("name", "gamma", "value"),
    [
        ("CliffWalkingSlippery-v1", 1, -64.7092),
        ("Taxi-v4", 0.99, 6.3275),
        ("CliffWalking-v1", 0.99, -12.2479),
    ],
)
def test_toy_text_tables(name, gamma, value):
    mdp = MDP.from_env(gym.make(name), gamma)
    assert mdp.start @ solve(mdp).values == pytest.approx(value, abs=5e-5)


def test_a_horizon_gives_a_policy_for_each_step():
    mdp = MDP.from_env(gym.make("FrozenLake-v1"), gamma=1)
    solution = solve(mdp, horizon=100)
    assert solution.values[0] == pytest.approx(0.744, abs=5e-4)
    assert solution.q.max(axis=1) == pytest.approx(solution.values)
    assert evaluate_policy(mdp, solution.schedule, horizon=100) == pytest.approx(solution.values)
    assert evaluate_policy(mdp, solution.policy, horizon=100)[0] < solution.values[0]


@pytest.mark.parametrize(
    ("rewards", "values"),
    [
        ([3, 0, 0], [3, 0, 0]),
        ([3, 1, -2], [-np.inf] * 3),
        ([3, 2, -1], [np.inf] * 3),
        ([3, 1, -1], [np.nan] * 3),
    ],
)
def test_the_total_reward_of_a_policy_that_never_ends(rewards, values):
    mdp = one_action([[0, 1, 0], [0, 0, 1], [0, 1, 0]], rewards)
    np.testing.assert_allclose(evaluate_policy(mdp, [0, 0, 0]), values)


def test_a_random_policy_is_evaluated_exactly():
    P = np.array([[0.25, 0.75], [0.45, 0.55]])
    expected = np.linalg.solve(np.eye(2) - 0.99 * P, [7.5, 0.5])
    assert evaluate_policy(TWO_STATES, np.full((2, 2), 0.5)) == pytest.approx(expected, abs=1e-9)


def test_a_sweep_works_in_place_and_solves_self_loops():
    values = np.zeros(1)
    q = sweep(one_action([[1]], [1], gamma=0.999), values, tol=0, limit=1)
    assert [values[0], q[0, 0]] == pytest.approx([1000, 1000])


def test_a_warm_start_saves_iterations():
    cold = solve(TWO_STATES, "value-iteration")
    assert (
        solve(TWO_STATES, "value-iteration", initial=cold.values).iterations == 1 < cold.iterations
    )


def test_brute_force_is_refused_with_the_count():
    with pytest.raises(MDPError, match="4,194,304 policies"):
        solve(MDP.from_env(gym.make("FrozenLake-v1"), 0.9), "brute-force")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"method": "policy_iteration"}, "did you mean 'policy-iteration'"),
        ({"tol": 0}, "tol"),
        ({"horizon": 0}, "horizon"),
        ({"horizon": 10**12}, "too large"),
        ({"horizon": 5, "method": "brute-force"}, "horizon needs"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(SettingsError, match=message):
        solve(TWO_STATES, **settings)


@pytest.mark.parametrize(
    ("policy", "message"),
    [([0, 2], "state 1: there is no action 2"), ([0], "shape"), ([[1, 0], [0.5, 0.4]], "0.9")],
)
def test_bad_policies(policy, message):
    with pytest.raises(MDPError, match=message):
        evaluate_policy(TWO_STATES, policy)
