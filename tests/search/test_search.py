"""The search on tasks whose answers are known."""

import math

import gymnasium as gym
import numpy as np
import pytest
import torch
from search_checks import RandomMDP, regrets

import worldmodel as wm
from worldmodel.search import Judgement, Steps, search


def test_the_choice_approaches_the_solvers_as_simulations_grow():
    few, some, many = (regrets(range(4), count) for count in (4, 32, 1024))
    assert few.mean() > 2 * some.mean() > 4 * many.mean()
    assert many.mean() < 0.005 and (many < 1e-6).mean() > 0.9


@pytest.mark.parametrize("simulations", [1, 2, 3, 7, 50])
def test_it_keeps_to_its_budget_and_to_the_masks(simulations):
    world, states = RandomMDP(0, actions=9), np.arange(16)
    found = search(world, states, simulations, np.random.default_rng(0))
    assert len(states) <= found.simulations <= simulations * len(states)
    assert world.allowed[states, found.actions].all()
    assert not found.policies[~world.allowed].any()
    np.testing.assert_allclose(found.policies.sum(1), 1, rtol=1e-5)


class Lottery:
    """One step. Action 0 pays 1 for sure, and action 1 pays `prize` one time in five."""

    draws, recurs, least_spread, win = 4, False, 0.05, math.inf

    def __init__(self, prize):
        self.prize, self.rng = prize, np.random.default_rng(0)

    def step(self, states, actions):
        lucky = self.rng.random(len(states)) < 0.2
        rewards = np.where(actions, self.prize * lucky, 1.0)
        return Steps(states, rewards, np.zeros(len(states)), lucky.astype(np.int64))

    def judge(self, states):
        return Judgement(np.tile([0.0, 3.0], (len(states), 1)), np.zeros(len(states)))


@pytest.mark.parametrize(("prize", "best"), [(3.0, 0), (8.0, 1)])
def test_chance_counts_by_its_mean(prize, best):
    found = search(Lottery(prize), np.zeros(20), 200)
    assert (found.actions == best).all()
    assert found.values.mean() == pytest.approx(max(1, prize / 5), rel=0.1)


class Matchsticks:
    """Two players take one to three in turn, and whoever takes the last wins."""

    draws, recurs, least_spread, win = 0, False, 1.0, 1.0

    def step(self, states, actions):
        left = states - actions - 1
        return Steps(left, 1.0 * (left == 0), -1.0 * (left > 0), left)

    def judge(self, states):
        # The policy has a strong and useless liking for taking one.
        logits = np.where(states[:, None] > np.arange(3), [4.0, 0.0, 0.0], -np.inf)
        return Judgement(logits, np.zeros(len(states)))


def test_a_proof_overrules_the_policy_for_either_player():
    sticks = np.arange(1, 9)
    found, winning = search(Matchsticks(), sticks, 600), sticks % 4 > 0
    np.testing.assert_allclose(found.values, np.where(winning, 1, -1))
    assert ((found.actions + 1) == sticks % 4)[winning].all()


class Chain(gym.Env):
    """Stopping pays 1 at once. Going on to the end pays 10, but the way is shut in state 0."""

    observation_space, action_space = gym.spaces.Discrete(12), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = int(self.np_random.integers(11))
        return self.state, {"action_mask": [1, self.state > 0]}

    def step(self, action):
        assert self.state or not action
        self.state += action
        reward = 10 * (self.state == 11) if action else 1
        return self.state, reward, bool(reward), False, {}


def test_the_networks_learn_what_lies_beyond_a_search():
    run = wm.train(Chain, "counts+tree-search", steps=150, effort=0.3, eval_episodes=0, out="run")
    for agent_run in run, wm.load("run"):
        agent_run.trainer.agent.planner.simulations = 2
        assert [agent_run.agent.act(state) for state in range(1, 11)] == [1] * 10
        assert agent_run.agent.act(0, {"action_mask": [1, 0]}) == 0


class Drift(gym.Env):
    """A point that is paid for staying near the origin."""

    observation_space, action_space = gym.spaces.Box(-9, 9, (1,)), gym.spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = self.np_random.uniform(-2, 2, 1).astype(np.float32)
        return self.place, {}

    def step(self, action):
        self.place = self.place + action / 2
        return self.place, -abs(self.place[0]), False, False, {}


def test_it_steers_a_continuous_task_in_a_neural_model():
    settings = {"steps": 55, "effort": 0.4, "gamma": 0.8, "episode_cap": 8, "memory": 0}
    agent = wm.train(Drift, "neural+tree-search", eval_episodes=0, **settings).agent
    luck = torch.get_rng_state()
    pushes = [agent.act(np.float32([place]))[0] for place in (-1.5, 1.5, 1.5)]
    assert pushes[0] > 0.5 and pushes[1] == pushes[2] < -0.5
    assert torch.equal(luck, torch.get_rng_state())
