"""Environments that break other libraries, with every agent that applies."""

from copy import deepcopy

import gymnasium as gym
import numpy as np
import pytest
import toys
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from toys import QUICK, Masked, Toy, agents_for

import worldmodel as wm
from worldmodel.errors import EnvError, SettingsError

MAKERS = Masked, toys.nested, toys.uneven_actions, toys.planes


def assert_stored(run, history):
    seen, chosen = run.spaces.observations.encode, run.spaces.actions.encode
    assert len(history) == run.steps
    for stored, step in zip(zip(*run.transitions[:6], strict=True), history, strict=True):
        expected = seen(step[0]), chosen(step[1]), step[2], seen(step[3]), *step[4:]
        assert all(map(np.array_equal, stored, expected))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("make", "agent"), [(make, agent) for make in MAKERS for agent in agents_for(make())]
)
def test_awkward_spaces(make, agent):
    env = make()
    steps = 110 if "+" not in agent else 40  # past the model-free warm-up
    run = wm.train(env, agent, steps=steps, memory=0, **QUICK)
    assert_stored(run, env.history)
    assert wm.evaluate(run.agent, make(), 1).steps == 7
    if run.model:
        check_env(run.model.as_env(), skip_render_check=True)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("make", MAKERS)
def test_awkward_spaces_with_memory(make):
    run = wm.train(make, "neural+actor-critic", steps=55, memory=2, **QUICK)
    assert toys.actions(wm.load(run.folder)) == toys.actions(run)
    check_env(run.model.as_env(), skip_render_check=True)


@pytest.mark.parametrize("agent", ["counts+value-iteration", "neural+value-iteration"])
def test_masks_are_learned_for_imagination(agent):
    dream = wm.train(Masked, agent, steps=200, effort=0.3, eval_episodes=0).model.as_env()
    for seed in range(10):
        _, info = dream.reset(seed=seed)
        observation, *_, info = dream.step(5 + info["action_mask"].argmax())
        assert info["action_mask"].tolist() == [index != observation + 1 for index in range(3)]


def test_the_mask_at_a_time_limit_is_kept():
    data = wm.train(Masked, "random", steps=70, **QUICK).transitions
    assert data.truncated.any()
    assert (data.next_mask[data.truncated].sum(axis=1) == 2).all()


class Annuity(gym.Env):
    """Action 1 pays 1.5 and ends the task. Action 0 pays 1 for ever, but time is always up."""

    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, 1 + action / 2, action == 1, action == 0, {}


@pytest.mark.parametrize("agent", [name for name in agents_for(Annuity()) if name != "random"])
def test_a_time_limit_is_no_ending(agent):
    steps, effort = (50, 0.5) if "+" in agent else (300, 1.0)
    run = wm.train(Annuity, agent, steps=steps, effort=effort, eval_episodes=0)
    assert run.agent.act(0) == 0


@pytest.mark.parametrize("mode", list(AutoresetMode))
def test_a_vector_makes_up_no_step(mode):
    env = Toy()
    vector = SyncVectorEnv([lambda: env], autoreset_mode=mode)
    assert_stored(wm.train(vector, "random", steps=30, **QUICK), env.history)
    assert not env.closed


def test_an_autoreset_wrapper_makes_up_no_step():
    env = Toy()
    assert_stored(wm.train(gym.wrappers.Autoreset(env), "random", steps=30, **QUICK), env.history)


def test_a_vector_takes_turns_with_evaluation():
    vector = gym.make_vec("CartPole-v1", num_envs=1)
    run = wm.train(vector, "random", steps=120, eval_episodes=2)
    data = run.transitions
    assert (data.reward == 1).all()
    assert np.array_equal(data.first[1:], data.terminated[:-1])
    assert run.eval_steps == sum(sum(point.returns) for point in run.curve) > 0


def test_a_vector_of_many_is_refused():
    with pytest.raises(EnvError, match="vector of 2"):
        wm.train(gym.make_vec("CartPole-v1", num_envs=2), steps=10)


def test_text_is_left_out_in_one_line(caplog):
    wm.train(toys.nested, "random", steps=5, **QUICK)
    assert caplog.messages == ["text is left out of what the agent sees: observation.mission"]


@pytest.mark.parametrize("bound", [np.inf, np.finfo(np.float32).max])
def test_unbounded_actions_are_refused(bound):
    with pytest.raises(EnvError, match="finite low and high"):
        wm.train(Toy(action_space=spaces.Box(-bound, bound, (1,))), steps=10)


@pytest.mark.parametrize(
    "space", [spaces.Sequence(spaces.Discrete(2)), spaces.Text(3), spaces.Dict(), "no space"]
)
def test_a_space_with_no_fixed_columns_is_refused(space):
    env = Toy()
    env.observation_space = space
    with pytest.raises(EnvError, match="space"):
        wm.train(env, steps=10)


def test_a_combination_that_cannot_work_is_refused_before_any_step(tmp_path):
    env = toys.uneven_actions()
    with pytest.raises(SettingsError, match=r"These can: .*neural\+actor-critic"):
        wm.train(env, "counts+value-iteration", steps=10)
    assert not env.resets
    assert not list(tmp_path.iterdir())


def test_an_episode_with_no_limit_ends_at_the_cap():
    run = wm.train("CliffWalking-v1", "q-learning", steps=5, eval_episodes=1)
    assert run.eval_steps == 10_000
    assert wm.evaluate(run.agent, "CliffWalking-v1", 2, episode_cap=30).steps == 60


def test_a_stated_limit_above_the_cap_holds():
    run = wm.train("CliffWalking-v1", "q-learning", steps=5, **QUICK)
    env = gym.wrappers.TimeLimit(gym.envs.toy_text.CliffWalkingEnv(), 10_050)
    assert wm.evaluate(run.agent, env, 1).steps == 10_050


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda step: (np.array([0, np.nan]), *step[1:]), "step 12: observation holds NaN"),
        (lambda step: (np.zeros(3), *step[1:]), r"step 12: observation has shape \(3,\)"),
        (lambda step: ("left", *step[1:]), "step 12: observation is missing or not numeric"),
        (lambda step: (step[0], np.inf, *step[2:]), "step 12: the reward is inf"),
        (lambda step: (step[0], None, *step[2:]), "step 12: the reward is None"),
        (lambda step: (*step[:4], {"action_mask": [0, 0, 0]}), "step 12: action_mask allows no"),
        (lambda step: (*step[:4], {"action_mask": [1, 1]}), "step 12: action_mask has shape"),
        (lambda step: (*step[:3], step[4]), "as in Gymnasium 1.x"),
    ],
)
def test_a_broken_step_is_named_and_the_rest_is_saved(spoil, cause):
    env = Toy(fail_at=12, failure=spoil)
    with pytest.raises(EnvError, match=cause):
        wm.train(env, steps=30, out="run", **QUICK)
    assert_stored(wm.load("run"), env.history)


def test_an_environment_of_other_spaces_is_refused():
    run = wm.train(Toy, "random", steps=5, **QUICK)
    for other in Toy(spaces.Box(-1, 1, (3,))), Toy(action_space=spaces.Discrete(3, start=1)):
        with pytest.raises(EnvError, match="but the agent's is"):
            wm.evaluate(run.agent, other)


def test_the_dream_leaves_the_real_spaces_alone():
    env = Toy()
    dream = wm.train(env, steps=20, **QUICK).model.as_env()
    twin = deepcopy(env.observation_space)
    dream.observation_space.seed(1)
    assert np.array_equal(env.observation_space.sample(), twin.sample())
