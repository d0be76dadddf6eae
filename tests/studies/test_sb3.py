from copy import deepcopy

import gymnasium as gym
import numpy as np
import pytest
import torch

import worldmodel as wm
from worldmodel.experiments import sb3 as baselines
from worldmodel.loop import episode_seed

sb3 = pytest.importorskip("stable_baselines3")

SMALL = {"batch_size": 16, "policy_kwargs": {"net_arch": [8]}}
CASES = {
    "DQN": ("CartPole-v1", {**SMALL, "learning_starts": 20, "target_update_interval": 10}),
    "SAC": ("Pendulum-v1", {**SMALL, "learning_starts": 70}),
    "PPO": ("Pendulum-v1", {**SMALL, "n_steps": 32, "n_epochs": 2}),
}
STEPS, CAP = 96, 25


def small(name):
    class Small(getattr(baselines, name)):
        def __init__(self, task):
            super().__init__(task, schedule_steps=STEPS, **CASES[name][1])

    return Small


def weights(algorithm):
    return torch.nn.utils.parameters_to_vector(algorithm.policy.parameters()).detach()


class SeededAsInOurLoop(gym.Wrapper):
    steps = 0

    def reset(self, **ignored):
        return self.env.reset(seed=episode_seed(0, self.steps))

    def step(self, action):
        self.steps += 1
        return self.env.step(action)


@pytest.mark.parametrize("name", CASES)
def test_it_learns_the_weights_that_its_own_learn_would(name, tmp_path):
    env, settings = CASES[name]
    run = wm.train(env, small(name), steps=STEPS, episode_cap=CAP, eval_episodes=0, out=tmp_path)
    ours = run.trainer.agent

    twin = SeededAsInOurLoop(gym.make(env, max_episode_steps=CAP))
    twin.action_space.seed(0)
    ours._numpy, ours._torch = ours.task.rng("sb3"), torch.Generator().manual_seed(0)
    with ours._own_randomness():
        theirs = getattr(sb3, name)("MlpPolicy", twin, device="cpu", **deepcopy(settings))
        untrained = weights(theirs)
        theirs.set_logger(sb3.common.logger.Logger(None, []))
        theirs.learn(STEPS)

    assert run.steps == twin.steps == STEPS
    assert (weights(theirs) - untrained).abs().max() > 1e-4
    torch.testing.assert_close(weights(ours.algorithm), weights(theirs), atol=2e-6, rtol=0)


@pytest.mark.parametrize("name", ["SAC", "PPO"])
def test_a_resumed_run_ends_where_an_unbroken_one_does(name, tmp_path):
    env, agent, settings = CASES[name][0], small(name), {"episode_cap": CAP, "eval_episodes": 0}
    whole = wm.train(env, agent, steps=STEPS, out=tmp_path / "whole", **settings)
    wm.train(env, agent, steps=3 * CAP, out=tmp_path / "halves", **settings)
    resumed = wm.resume(tmp_path / "halves", STEPS, agent=agent)
    assert weights(resumed.trainer.agent.algorithm).equal(weights(whole.trainer.agent.algorithm))


@pytest.mark.parametrize("agent, env", [("sb3-dqn", "Taxi-v4"), ("sb3-ppo", "Blackjack-v1")])
def test_a_named_baseline_takes_its_steps_and_loads_again(agent, env, tmp_path):
    outside = np.random.get_bit_generator(), torch.get_rng_state()
    run = wm.train(env, agent, steps=130, eval_episodes=1, episode_cap=20, out=tmp_path)
    assert outside[0] is np.random.get_bit_generator() and outside[1].equal(torch.get_rng_state())
    assert run.steps == run.curve[-1].steps == 130

    loaded, real = wm.load(tmp_path), gym.make(env)
    assert weights(loaded.trainer.agent.algorithm).equal(weights(run.trainer.agent.algorithm))
    for seed in range(10):
        observation, info = real.reset(seed=seed)
        action = loaded.agent.act(observation, info)
        assert action == run.agent.act(observation, info)
        assert info.get("action_mask", [1, 1])[action]


def test_actions_that_it_cannot_take_are_refused(tmp_path):
    with pytest.raises(wm.WorldModelError, match=r"only Box actions.*sb3-dqn"):
        wm.train("CartPole-v1", "sb3-sac", out=tmp_path)


def test_without_the_extra_it_gives_the_command_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setattr(baselines, "find_spec", lambda name: None)
    with pytest.raises(wm.WorldModelError, match=r'pip install "worldmodel\[sb3\]"'):
        wm.compare("CartPole-v1", ["auto", "sb3-ppo"], out=tmp_path)
