"""The same seed, a save and a load, a stop and a resume: all give the same run."""

import json
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import toys
from gymnasium import spaces
from toys import QUICK, Toy, agents_for

import worldmodel as wm

AGENTS = agents_for(toys.Masked())
SETTINGS = {"steps": 112, "effort": 0.05, "eval_episodes": 1, "memory": 0}


class Recycling(Toy):
    """Returns one array again and again, changed in place."""

    array = np.zeros(2, np.float32)

    def observe(self):
        self.array[:] = super().observe()
        return self.array


def make(agent, kind=Toy, **failures):
    """Tables over continuous states are slow to solve, so those planners get whole numbers."""
    exact = "iteration" in agent and "neural" in agent
    return kind(spaces.Box(0, 2, (2,), np.int64) if exact else None, **failures)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    @cache
    def train(agent):
        out = tmp_path_factory.mktemp("unbroken")
        return wm.train(make(agent), agent, eval_env=make(agent), out=out, **SETTINGS)

    return train


def scores(run):
    return [(point.steps, point.returns, point.eval_steps) for point in run.curve]


@pytest.mark.parametrize("agent", AGENTS)
def test_a_resumed_run_is_the_same_to_the_bit_even_with_a_reused_array(agent, unbroken):
    env = make(agent, Recycling, fail_at=106, failure=toys.raising(OSError("unplugged")))
    with pytest.raises(OSError, match="unplugged"):
        wm.train(env, agent, eval_env=make(agent), out="run", **SETTINGS)
    assert wm.load("run").steps == 105
    resumed = wm.resume("run", env=make(agent, Recycling), eval_env=make(agent))
    assert toys.same_transitions(resumed, unbroken(agent))
    assert toys.learned(resumed) == toys.learned(unbroken(agent))
    if agent != "random":  # whose play draws on a stream that no checkpoint holds
        assert scores(resumed) == scores(unbroken(agent))


def test_a_new_process_acts_the_same(unbroken):
    runs = [unbroken(agent) for agent in AGENTS if agent != "random"]
    code = (
        "import sys, toys, worldmodel as wm\n"
        "print([toys.actions(wm.load(folder)) for folder in sys.argv[1:]])"
    )
    command = [sys.executable, "-c", code, *(run.folder for run in runs)]
    printed = subprocess.check_output(command, cwd=Path(toys.__file__).parent)
    assert json.loads(printed) == [toys.actions(run) for run in runs]


def test_another_seed_gives_another_run():
    one, other = (wm.train(Toy, "random", steps=5, seed=seed, **QUICK) for seed in (0, 1))
    assert not toys.same_transitions(one, other)


@pytest.mark.parametrize("eval_step", [3, 10, 17])
def test_an_interrupted_evaluation_is_made_up_for(eval_step):
    settings = {"steps": 21, "eval_every": 7, "eval_episodes": 1}
    twin = Toy(fail_at=eval_step, failure=toys.raising(KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        wm.train(Toy, "q-learning", eval_env=twin, out="run", **settings)
    resumed = wm.resume("run", env=Toy, eval_env=Toy)
    assert scores(resumed) == scores(wm.train(Toy, "q-learning", **settings))


def test_resuming_to_where_a_run_stands_learns_and_evaluates():
    with pytest.raises(KeyboardInterrupt):
        env = Toy(fail_at=30, failure=toys.raising(KeyboardInterrupt))
        wm.train(env, steps=100, effort=0.05, out="run")
    run = wm.resume("run", 29, env=Toy)
    assert run.model is not None
    assert [(point.steps, len(point.returns)) for point in run.curve] == [(29, 5)]


def test_resuming_a_finished_run_changes_nothing():
    run = wm.train("FrozenLake-v1", steps=60, eval_episodes=1)
    before = toys.contents(run.folder)
    assert "reached the budget" in wm.resume(run.folder).stopped
    assert toys.contents(run.folder) == before


def test_seconds_carry_on():
    run = wm.train("FrozenLake-v1", steps=60, **QUICK)
    assert wm.load(run.folder).seconds == run.curve[-1].seconds
    seconds = [point.seconds for point in wm.resume(run.folder, 200).curve]
    assert seconds == sorted(seconds)


STORED = sorted(path.parent for path in Path(__file__).parent.glob("stored/*/*/config.json"))


@pytest.mark.parametrize("stored", STORED, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_a_stored_run_of_each_format_opens_and_resumes(stored):
    folder = Path(shutil.copytree(stored, "run"))
    run, expected = wm.load(folder), json.loads((folder / "expected.json").read_text())
    assert run.steps == expected["steps"]
    assert [run.agent.act(seen) for seen in expected["observations"]] == expected["actions"]
    assert wm.resume(folder, run.steps + 5).steps == run.steps + 5


def test_the_current_format_has_stored_runs():
    current = f"format-{wm.train(Toy, 'random', steps=1, **QUICK).config.format}"
    assert {path.name for path in STORED if path.parent.name == current} == {"counts", "neural"}
