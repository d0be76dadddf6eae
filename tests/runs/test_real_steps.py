"""What a real step means, and when a run stops."""

import logging

import gymnasium as gym
import pytest
import toys
from toys import QUICK, Toy

import worldmodel as wm
from worldmodel.errors import EnvError, SettingsError
from worldmodel.experiments import driving
from worldmodel.experiments.curves import reason_to_stop


@pytest.mark.parametrize("steps", [1, 49, 50, 57, 58, 123])
def test_the_count_is_exact_and_resets_follow_endings(steps):
    env, twin = Toy(), Toy()
    run = wm.train(env, "q-learning", steps=steps, eval_env=twin, eval_episodes=2)
    assert run.steps == len(env.history) == run.curve[-1].steps == steps
    assert env.resets == list(range(0, steps, 7))
    assert run.eval_steps == len(twin.history) == 14 * len(run.curve)


def test_both_counts_are_logged(caplog):
    caplog.set_level(logging.INFO, "worldmodel")
    wm.train(Toy, "random", steps=10, eval_episodes=3)
    assert "10 real steps for learning, 21 for evaluation" in caplog.messages[-1]


def test_evaluation_follows_its_schedule():
    points = []
    run = wm.train(Toy, "random", steps=110, eval_every=20, eval_episodes=1, callback=points.append)
    assert [point.steps for point in run.curve] == [20, 40, 60, 80, 100, 110]
    assert [(point.steps, len(point.returns)) for point in points][2:4] == [(50, 0), (60, 1)]


@pytest.mark.parametrize(("steps", "ends"), [(18, [18]), (60, [20, 40, 60]), (100, [50, 100])])
def test_a_small_budget_is_not_spent_in_one_round(steps, ends):
    assert [point.steps for point in wm.train(Toy, "random", steps=steps).curve] == ends


@pytest.mark.parametrize("agent", ["auto", "counts+value-iteration", "dqn"])
def test_evaluation_trains_nothing(agent):
    alone = wm.train(Toy, agent, steps=120, **QUICK)
    watched = wm.train(Toy, agent, steps=120, effort=0.05, eval_every=10, eval_episodes=1)
    assert toys.learned(watched) == toys.learned(alone)


@pytest.mark.parametrize("given", [lambda env: env, lambda env: lambda: env])
def test_an_instance_is_shared_between_episodes_and_never_closed(given):
    env = Toy()
    run = wm.train(given(env), "q-learning", steps=70, eval_every=20, eval_episodes=1)
    assert [point.steps for point in run.curve] == [21, 42, 63, 70]
    assert env.resets == list(range(0, 98, 7))
    assert not env.closed
    assert toys.same_transitions(run, wm.train(Toy, "q-learning", steps=70, eval_episodes=0))


def test_what_a_function_makes_is_closed():
    made = []
    wm.train(lambda: made.append(Toy()) or made[-1], "random", steps=5)
    assert [env.closed for env in made] == [True, True]


def test_the_id_changes_nothing():
    named = wm.train("CartPole-v1", steps=60, **QUICK)
    bare = wm.train(gym.envs.classic_control.CartPoleEnv(), steps=60, **QUICK)
    assert toys.learned(named) == toys.learned(bare)


def test_a_run_with_steps_is_never_stopped_by_its_target():
    assert wm.train(Toy, "random", steps=300, target=-1, eval_episodes=1).steps == 300


@pytest.mark.parametrize("env", [Toy, Toy()])
def test_a_run_stops_on_its_target_with_the_agent_that_was_evaluated(env):
    run = wm.train(env, "q-learning", target=-1, eval_every=10, eval_episodes=2)
    assert "held a return of -1" in run.stopped
    assert len(run.curve) == 3
    assert run.curve[-1].steps == run.steps
    assert wm.evaluate(wm.load(run.folder).agent, Toy, 2).returns == run.curve[-1].returns
    again = wm.resume(run.folder, env=Toy)
    assert (again.steps, again.stopped) == (run.steps, run.stopped)


def test_a_run_stops_at_the_cap(monkeypatch):
    monkeypatch.setattr(driving, "MOST_STEPS", 80)
    run = wm.train(Toy, "random", eval_episodes=1)
    assert (run.stopped, run.curve[-1].steps) == ("reached the cap of 80 steps", 80)


def curve(*means):
    return [wm.Point(1000 * 2**at, (mean,), 0.0) for at, mean in enumerate(means)]


def test_a_threshold_out_of_reach_still_ends():
    assert reason_to_stop(curve(-200, 7.9, 7.93, 7.9), target=8) is None
    assert "stopped improving" in reason_to_stop(curve(-200, 7.9, 7.93, 7.9, 7.93), target=8)
    assert reason_to_stop(curve(1, 2, 3, 4, 5, 6, 7), target=8) is None


def test_a_run_that_cannot_fit_in_memory_is_refused_before_any_step():
    env = Toy()
    with pytest.raises(SettingsError, match="GB of memory"):
        wm.train(env, steps=10**13)
    assert not env.resets


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"stepz": 5}, "did you mean 'steps'"),
        ({"steps": 0}, "at least 1"),
        ({"steps": 2.5}, "steps is 2.5"),
        ({"gamma": float("nan")}, "gamma must be"),
        ({"seed": -1}, "seed must be"),
        ({"agent": "dqm"}, "did you mean 'dqn'"),
        ({"columns": {"reward": "r"}}, "there is none"),
    ],
)
def test_a_bad_setting_is_named(settings, cause):
    with pytest.raises(SettingsError, match=cause):
        wm.train(Toy, **settings)


@pytest.mark.parametrize("env", ["Cartpole-v1", "nowhere:Thing-v0", "no.py:Env", 3, dict])
def test_what_is_no_environment_is_named(env):
    with pytest.raises(EnvError):
        wm.train(env)


def test_a_run_free_of_rewards_sees_none():
    run = wm.train(Toy, "random", steps=10, reward_free=True, eval_episodes=1)
    assert not run.transitions.reward.any()
    assert run.curve[-1].mean_return > 0
