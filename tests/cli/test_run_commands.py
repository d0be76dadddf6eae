import logging
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import worldmodel as wm
from worldmodel.cli.main import main

OWN = """
import signal
import gymnasium as gym

class Rig(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(2)
    steps = 0

    def __init__(self, trouble=None, **settings):
        self.trouble = trouble
        open("settings.txt", "w").write(repr(settings))

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        Rig.steps += 1
        if Rig.steps == 8 and self.trouble == "cable":
            raise BrokenPipeError("the cable\\nfell out")
        if Rig.steps == 8 and self.trouble == "ctrl-c":
            signal.raise_signal(signal.SIGINT)
        return action, action, True, False, {}

def make():
    return Rig()
"""


@pytest.fixture
def command(capsys, monkeypatch):
    """Runs a command line, and returns its status, output and errors."""
    Path("rig.py").write_text(OWN)
    monkeypatch.setattr(sys, "path", [*sys.path])
    logger = logging.getLogger("worldmodel")
    monkeypatch.setattr(logger, "handlers", [])
    yield lambda line: (main(shlex.split(line)), *capsys.readouterr())
    logger.setLevel(logging.NOTSET)


def test_train_resume_evaluate_and_export(command):
    status, out, err = command("train FrozenLake-v1 --steps 60 --eval-episodes 1 --out run")
    assert (status, err) == (0, "")
    assert out.startswith("agent counts+value-iteration on FrozenLake-v1")
    assert "60 real steps for learning" in out
    assert all(line.isprintable() for line in out.split("\n"))
    assert "100 real steps for learning" in command("resume run --steps 100")[1]
    assert "over 3 episodes" in command("evaluate run --episodes 3")[1]
    assert command("export run log.csv")[:2] == (0, "saved log.csv\n")
    assert command("train FrozenLake-v1 --data log.csv --steps 33 --out warm")[0] == 0
    assert len(wm.load("warm").transitions.reward) == 133


def test_data_alone_prints_an_estimate(command):
    Path("log.csv").write_text("x,v,go,pay,end\n0,1,0,1,0\n1,0,1,2,1\n")
    roles = "observation=x,v action=go reward=pay terminated=end"
    status, out, _ = command(f"train --data log.csv --effort 0.05 --columns {roles}")
    assert status == 0
    assert "estimated return 3, not measured" in out


@pytest.mark.parametrize("env", ["rig.py:Rig", "rig.py:make", "own_rig:Rig", "own_id:OwnRig-v0"])
def test_an_environment_of_ones_own(command, env):
    Path("own_rig.py").write_text(OWN)
    Path("own_id.py").write_text(f"{OWN}\ngym.register('OwnRig-v0', Rig)")
    assert command(f"train {env} --steps 5 --out run")[0] == 0
    status, _, err = command("evaluate run")
    assert (status, "if you trust it" in err) == (2, True)
    assert "return 1 ± 0" in command(f"evaluate run --env {env}")[1]


@pytest.mark.parametrize(
    "words",
    [
        "on=false size=3 rate=.5 name=8x8 at=[1,2]",
        "on=False size=3 rate=5e-1 name='\"8x8\"' 'at=[1, 2]'",
        """'{"on": false, "size": 3, "rate": 0.5, "name": "8x8", "at": [1, 2]}'""",
    ],
)
def test_env_kwargs(command, words):
    assert command(f"train rig.py:Rig --env-kwargs {words} --steps 2")[0] == 0
    expected = {"on": False, "size": 3, "rate": 0.5, "name": "8x8", "at": [1, 2]}
    assert Path("settings.txt").read_text() == repr(expected)


@pytest.mark.parametrize(
    ("trouble", "status", "cause", "saved"),
    [("cable", 2, "fell out (rig.py, line", 7), ("ctrl-c", 130, "interrupted", 8)],
)
def test_a_stopped_run_says_how_to_go_on(command, trouble, status, cause, saved):
    stop = command(f"train rig.py:Rig --env-kwargs trouble={trouble} --steps 20 --out 'my run'")
    assert (stop[0], stop[2].count("\n"), cause in stop[2]) == (status, 1, True)
    assert wm.load("my run").steps == saved
    assert command(stop[2].partition("Go on with: worldmodel")[2])[0] == 0
    assert wm.load("my run").steps == 20


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("trian", "did you mean 'train'"),
        ("train", "give an env"),
        ("train --stepz 5 CartPole-v1", "did you mean '--steps'"),
        ("train CartPole-v1 --steps many", "--steps"),
        ("train CartPole-v1 --gamma 2", "gamma must be from 0 to 1"),
        ("train CartPole-v1 --device gpu", "'gpu'"),
        ("train CartPole-v1 --env-kwargs heavy", "NAME=VALUE"),
        ("train CartPole-v1 --env-kwargs heavy=1", "heavy"),
        ("train Cartpole-v1", "CartPole"),
        ("train rig.py", "rig.py:MyEnv"),
        ("train rig.py:Rigg", "did you mean 'Rig'"),
        ("train '\x1b[2J-v0'", "cannot make"),
        ("train --data absent.csv", "there is no absent.csv"),
        ("resume", "PATH"),
        ("resume nowhere", "is not a run"),
        ("evaluate rig.py", "is not a run"),
    ],
)
def test_a_mistake_is_one_line(command, line, cause):
    status, out, err = command(line)
    assert (status, out) == (2, "")
    assert err.startswith("worldmodel: ") and cause in err and err[:-1].isprintable()


def test_a_closed_pipe_ends_the_command_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    line = [sys.executable, "-m", "worldmodel", "train", "FrozenLake-v1", "--out", "run"]
    ended = subprocess.run(line, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (ended.returncode, ended.stderr) == (141, b"")
    assert wm.resume("run", 5).steps == 5


def test_help_imports_nothing_heavy():
    line = [sys.executable, "-X", "importtime", "-m", "worldmodel", "train", "--help"]
    shown = subprocess.run(line, capture_output=True, text=True, check=True)
    assert "--env-kwargs" in shown.stdout
    assert not {"torch", "numpy", "gymnasium"} & set(shown.stderr.split())
