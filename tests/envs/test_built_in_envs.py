import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import worldmodel.envs  # noqa: F401
from worldmodel.errors import EnvError
from worldmodel.mdp import MDP, Grid, evaluate_policy, solve

NAMES = ["worldmodel/GridWorld-v0", "worldmodel/DeepSea-v0", "worldmodel/RiverSwim-v0"]


def play(env, policy, seed):
    state, _ = env.reset(seed=seed)
    total, over = 0.0, False
    while not over:
        state, reward, terminated, truncated, _ = env.step(policy[state])
        total, over = total + reward, terminated or truncated
    return total


@pytest.mark.parametrize("name", NAMES)
def test_played_returns_match_the_table(name):
    env = gym.make(name)
    check_env(env.unwrapped)
    mdp = MDP.from_env(env, gamma=1)
    policy = solve(mdp, horizon=100).policy
    returns = [play(env, policy, seed) for seed in range(200)]
    exact = mdp.start @ evaluate_policy(mdp, policy, horizon=100)
    assert np.mean(returns) == pytest.approx(exact, abs=4 * np.std(returns) / 200**0.5 + 1e-9)


def test_the_gridworld_takes_any_map_and_rules():
    env = gym.make(NAMES[0], map=["S . #", ". . 5"], slip=0.5, step_reward=-1)
    grid = Grid.parse("S . #\n. . 5", slip=0.5, step_reward=-1)
    assert solve(MDP.from_env(env, 1)).q == pytest.approx(solve(MDP.from_grid(grid)).q)


def test_only_the_constructor_shuffles_deep_sea():
    env, other = gym.make(NAMES[1], size=10), gym.make(NAMES[1], size=10, shuffle_seed=1)
    policy = solve(MDP.from_env(env, gamma=1)).policy
    assert [play(env, policy, seed) for seed in (0, 1)] == pytest.approx([0.99, 0.99])
    assert play(other, policy, 0) <= 0
    assert max(play(env, [action] * 100, 0) for action in (0, 1)) <= 0


def test_swimming_upstream_is_best():
    assert solve(MDP.from_env(gym.make(NAMES[2]), gamma=0.99)).policy.all()


def test_an_action_outside_the_space_is_refused():
    with pytest.raises(EnvError, match="-1"):
        gym.make(NAMES[0]).unwrapped.step(-1)
