"""What only a GPU can show. Without one, these are skipped."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from toys import QUICK, Masked, Toy, actions, agents_for, nested, uneven_actions

import worldmodel as wm

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def grid():
    return Toy(spaces.Box(0, 1, (6, 7, 2), bool))


def picture():
    seen = {"view": spaces.Box(0, 255, (32, 40, 3), np.uint8), "joints": spaces.Box(-1, 1, (2,))}
    return Toy(spaces.Dict(seen), spaces.Box(-1, 1, (2,)))


@pytest.mark.parametrize(
    ("make", "agent"),
    [(make, agent) for make in (Masked, nested, uneven_actions) for agent in agents_for(make())]
    + [(make, agent) for make in (grid, picture) for agent in ("auto", "sac")],
)
def test_a_run_goes_from_the_gpu_to_the_cpu_and_on(make, agent):
    run = wm.train(make, agent, steps=120, device="cuda", **QUICK)
    loaded = wm.load(run.folder)
    if "mpc" not in agent and "search" not in agent:  # each device has its own random numbers
        assert np.allclose(actions(loaded), actions(run), atol=0.02)
    assert len(wm.resume(run.folder, 180, env=make).transitions.reward) == 180


@pytest.mark.parametrize(("env", "threshold"), [("CartPole-v1", 475), ("Pendulum-v1", -250)])
def test_auto_learns_on_the_gpu(env, threshold):
    run = wm.train(env, steps=400, device="cuda", eval_episodes=0)
    assert wm.evaluate(run.agent, env).mean >= threshold
    dream = run.model.as_env()
    dream.reset(seed=0)
    assert gym.make(env).observation_space.contains(dream.step(dream.action_space.sample())[0])
