import csv
import os
import subprocess
import sys
import textwrap

import gymnasium as gym
import numpy as np
import pytest

import worldmodel as wm
from worldmodel.cli.main import main
from worldmodel.experiments.fingerprints import fingerprint

QUICK = {"steps": 60, "eval_episodes": 1, "workers": 0}
LAKE = "FrozenLake-v1"


def sources(study):
    return [trace.source for trace in study.runs]


def stamps(study):
    return {folder: (folder / "curve.csv").stat().st_mtime_ns for folder in sources(study)}


def test_the_command_leaves_runs_a_table_and_a_plot(tmp_path, capsys):
    flags = "--agents auto q-learning --seeds 2 --steps 150 400 --workers 0 --target -20"
    flags += " --episode-cap 30 --eval-episodes 1"
    assert main(["compare", "CliffWalking-v1", *flags.split(), "--out", str(tmp_path)]) == 0

    assert "Too few seeds to tell" in capsys.readouterr().out
    assert [wm.load(run).steps for run in sources(wm.Study(tmp_path))] == [150, 400, 150, 400]
    rows = list(csv.DictReader((tmp_path / "table.csv").read_text().splitlines()))
    assert [(row["agent"], row["baseline"]) for row in rows] == [
        ("auto", "q-learning"),
        ("q-learning", ""),
    ]
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_a_second_time_does_only_what_is_missing_and_nothing_stale(tmp_path):
    first = stamps(wm.compare(LAKE, "random", 2, out=tmp_path, **QUICK))
    more = stamps(wm.compare(LAKE, "random", 3, out=tmp_path, **QUICK))
    assert len(more) == 3 and first.items() <= more.items()

    changed = wm.compare(LAKE, "random", 1, out=tmp_path, gamma=0.5, **QUICK)
    assert [wm.load(run).settings.gamma for run in sources(changed)] == [0.5]
    assert all(folder.exists() for folder in more)
    assert wm.plot(tmp_path).legends[0].texts[0].get_text() == "random (1 seed)"


def test_a_change_in_the_users_code_or_values_changes_the_fingerprint():
    def user_code(reward=1, size=2, scale=3, array=0):
        source = f"""
            SCALE = {scale}
            class Env:
                def step(self):
                    return [{reward} * SCALE for _ in {{"a", "b"}}]
            def maker(size, table):
                return lambda: Env(size, table)
        """
        exec(textwrap.dedent(source), names := {"__name__": "__main__"})
        return fingerprint(names["maker"](size, np.eye(100) + (np.arange(100) == 50) * array))

    assert user_code() == user_code()
    changes = [{}, {"reward": 2}, {"size": 3}, {"scale": 4}, {"array": 1}]
    assert len({user_code(**change) for change in changes}) == len(changes)
    lakes = [gym.make(LAKE, is_slippery=slippery) for slippery in (True, True, False)]
    assert fingerprint(lakes[0]) == fingerprint(lakes[1]) != fingerprint(lakes[2])


class Device(gym.Wrapper):
    def __init__(self):
        super().__init__(gym.make(LAKE))
        self.steps = 0

    def step(self, action):
        self.steps += 1
        if str(self.steps) == os.environ.get("DEVICE_JAMS_AT"):
            raise RuntimeError("jammed")
        return self.env.step(action)

    def __reduce_ex__(self, protocol):
        pytest.fail("the device was copied")


@pytest.mark.parametrize("through_a_function", [False, True])
def test_an_instance_is_never_copied_or_closed(through_a_function, tmp_path):
    device = Device()
    device.close = lambda: pytest.fail("the device was closed")
    source = (lambda: device) if through_a_function else device
    study = wm.compare(source, "random", 2, steps=60, out=tmp_path)
    assert device.steps == sum(60 + wm.load(run).eval_steps for run in sources(study))
    with pytest.raises(wm.WorldModelError, match="never copied"):
        wm.compare(source, "random", workers=2, out=tmp_path)


def test_a_failed_run_is_reported_and_later_goes_on_from_its_last_step(tmp_path, monkeypatch):
    plan = {"agents": {"short": "random", "long": "random"}, "seeds": 1, "out": tmp_path}
    plan |= QUICK | {"steps": {"short": 60, "long": 200}}
    monkeypatch.setenv("DEVICE_JAMS_AT", "150")
    study = wm.compare(Device, **plan)
    assert [(row.seeds, row.failed) for row in study.table.rows] == [(1, 0), (0, 1)]
    assert "long on Device, seed 0, failed: RuntimeError: jammed" in str(study)

    # It would jam again if it started over.
    study = wm.compare(Device, **plan)
    assert not study.failures and wm.load(study.runs[1].source).steps == 200


SCRIPT = """
import os
import gymnasium as gym
import numpy as np
import worldmodel as wm
from gymnasium.envs.toy_text import FrozenLakeEnv

class Mine:
    def __init__(self, task):
        assert os.environ["OMP_NUM_THREADS"] == "1"
        if task.seed == 0 and task.effort == 2:
            os._exit(1)
    def act(self, state, mask): return np.array([1.0])
    def explore(self, replay, state, mask): return np.array([2.0])
    def improve(self, replay): return None

gym.register("Mine-v0", lambda: FrozenLakeEnv(), max_episode_steps=20)
envs = {"made": {"env": lambda: gym.make("FrozenLake-v1"), "effort": 2}, "registered": "Mine-v0"}
agents = {"q-learning": {}, "mine": Mine}
wm.compare(envs, agents, 2, steps=100, workers=2, out="pool")
"""


def test_a_plain_script_can_use_the_pool_and_survives_a_dead_worker(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    environment = {**os.environ, "OMP_NUM_THREADS": "2"}
    subprocess.run([sys.executable, "script.py"], cwd=tmp_path, env=environment, check=True)

    study = wm.Study(tmp_path / "pool")
    [failure] = study.failures
    assert (failure.env, failure.agent, failure.seed) == ("made", "mine", 0)
    assert "process died" in failure.error and len(study.runs) == 7
    alone = wm.train(LAKE, "q-learning", steps=100, effort=2, out=tmp_path / "alone")
    np.testing.assert_equal(wm.load(study.runs[0].source).transitions, alone.transitions)


STUDY = """\
seeds = [3]
steps = 60
eval_episodes = 1
gamma = 0.9

[envs.ice]
env = "FrozenLake-v1"
env_kwargs = { is_slippery = false }
target = 1

[agents.random]

[agents."Q, patient"]
agent = "q-learning"
steps = 70
gamma = 0.8
"""


@pytest.mark.parametrize("text", [STUDY, "\ufeff" + STUDY.replace("\n", "\r\n")])
def test_a_file_gives_labels_and_settings(text, tmp_path):
    (file := tmp_path / "study.toml").write_bytes(text.encode())
    study = wm.compare(file, out=tmp_path, workers=0)
    assert [(run.env, run.agent) for run in study.runs] == [
        ("ice", "random"),
        ("ice", "Q, patient"),
    ]
    settings = [wm.load(run).settings for run in sources(study)]
    assert [(s.seed, s.steps, s.gamma, s.target) for s in settings] == [
        (3, 60, 0.9, 1),
        (3, 70, 0.8, 1),
    ]
    assert settings[0].env_kwargs == {"is_slippery": False}


@pytest.mark.parametrize(
    "right, wrong, message",
    [
        ("seeds =", "seed =", "did you mean 'seeds'"),
        ("steps = 70", "step = 70", "of the agent 'Q, patient': did you mean 'steps'"),
        ('"q-learning"', '"q-lerning"', "did you mean 'q-learning'"),
        ('"FrozenLake-v1"', '"FrozenLak-v1"', "FrozenLake"),
        ("gamma = 0.9", "gamma = 0,9", "line 4"),
        ("gamma = 0.9", 'baseline = "randm"', "did you mean 'random'"),
        ("[3]", "[3, 3]", "listed twice"),
        ("[3]", "2.5", "seeds is a count"),
        ("[3]", "1_000_000_000_000", "10,000 runs at most"),
        ("steps = 60", "steps = [1, 2, 3]", "3 budgets, for 2 agents"),
        ("eval_episodes = 1", "eval_episodes = 0", "at least 1"),
    ],
)
def test_a_mistake_is_named_before_any_run(right, wrong, message, tmp_path):
    (file := tmp_path / "study.toml").write_text(STUDY.replace(right, wrong))
    with pytest.raises(wm.WorldModelError, match=message):
        wm.compare(file, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_strangers_table_is_not_overwritten(tmp_path):
    (tmp_path / "table.csv").write_text("mine")
    with pytest.raises(wm.WorldModelError, match="would be overwritten"):
        wm.compare(LAKE, "random", out=tmp_path)


def test_tensorboard_gets_the_curve(tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    [run] = wm.compare(LAKE, "random", 1, tensorboard=True, out=tmp_path, **QUICK).runs
    logged = (
        events.EventAccumulator(str(run.source / "tensorboard")).Reload().Scalars("mean_return")
    )
    assert [(event.step, event.value) for event in logged] == list(
        zip(run.steps, run.returns, strict=True)
    )
