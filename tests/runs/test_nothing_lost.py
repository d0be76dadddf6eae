"""Interruptions, full disks, damage, rivals and strangers."""

import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
import toys
from toys import QUICK, Toy, contents

import worldmodel as wm
from worldmodel.errors import EnvError, RunError, SettingsError


@pytest.fixture
def folder():
    return wm.train("FrozenLake-v1", steps=60, eval_episodes=1, out="run").folder


def edit_config(folder, **changes):
    file = folder / "config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def test_ctrl_c_during_a_step_keeps_that_step():
    def press(outcome):
        signal.raise_signal(signal.SIGINT)
        return outcome

    with pytest.raises(KeyboardInterrupt) as stop:
        wm.train(Toy(fail_at=12, failure=press), steps=30, out="run", **QUICK)
    assert "wm.resume(" in stop.value.__notes__[-1]
    assert wm.load("run").steps == 12
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert wm.resume("run", env=Toy).steps == 30


def test_a_second_ctrl_c_does_not_wait():
    def press_twice(outcome):
        signal.raise_signal(signal.SIGINT)
        signal.raise_signal(signal.SIGINT)
        pytest.fail("still inside the step")

    with pytest.raises(KeyboardInterrupt):
        wm.train(Toy(fail_at=12, failure=press_twice), steps=30, out="run", **QUICK)
    assert wm.load("run").steps == 11


def test_a_run_works_outside_the_main_thread():
    thread = threading.Thread(target=lambda: wm.train(Toy, "random", steps=9, out="run", **QUICK))
    thread.start()
    thread.join()
    assert wm.load("run").steps == 9


def test_a_killed_process_loses_no_step():
    code = (
        "import os, toys, worldmodel as wm\n"
        "env = toys.Toy(fail_at=78, failure=lambda outcome: os._exit(9))\n"
        "wm.train(env, 'q-learning', steps=100, eval_episodes=0, out='run')"
    )
    variables = os.environ | {"PYTHONPATH": str(Path(toys.__file__).parent)}
    assert subprocess.run([sys.executable, "-c", code], env=variables).returncode == 9
    assert wm.load("run").steps == 77
    unbroken = wm.train(Toy, "q-learning", steps=100, eval_episodes=0)
    assert toys.learned(wm.resume("run", env=Toy)) == toys.learned(unbroken)


@contextmanager
def files_limited_to(size):
    """The system then refuses to write more, as it does on a full disk."""
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize(("agent", "size"), [("random", 5001), ("auto", 20_000)])
def test_a_full_disk_costs_one_step_at_most(agent, size):
    env = Toy()
    with pytest.raises(RunError, match="cannot write"), files_limited_to(size):
        wm.train(env, agent, steps=120, out="run", **QUICK)
    kept = wm.load("run")
    assert len(env.history) - 1 <= kept.steps < 120
    assert not list(kept.folder.glob("*.new"))
    resumed = wm.resume("run", env=Toy)
    assert toys.same_transitions(wm.load("run"), resumed)
    assert resumed.transitions.reward[: kept.steps].tolist() == kept.transitions.reward.tolist()


def flip(content):
    return content[:-99] + bytes([content[-99] ^ 1]) + content[-98:]


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("config.json", lambda content: content[:100]),
        ("config.json", lambda content: b"[]"),
        ("config.json", lambda content: content.replace(b'"n": 16', b'"n": -1')),
        ("config.json", lambda content: content.replace(b'"n": 4', b'"n": 40')),
        ("config.json", lambda content: content.replace(b'"logged": 0', b'"logged": 7')),
        ("curve.csv", lambda content: b"\xff\xfe"),
        ("curve.csv", lambda content: b""),
        ("curve.csv", lambda content: content + b"70,1\n"),
        ("agent.safetensors", lambda content: content[:-8]),
        ("agent.safetensors", flip),
        ("agent.safetensors", None),
        ("transitions.bin", flip),
        ("transitions.bin", lambda content: content[:-200]),
        ("transitions.bin", lambda content: content + bytes(200)),
        ("transitions.bin", None),
    ],
)
def test_damage_is_named_and_left_as_it_was(folder, name, damage):
    file = folder / name
    file.write_bytes(damage(file.read_bytes())) if damage else file.unlink()
    before = contents(folder)
    for opener in wm.load, wm.reopen, lambda folder: wm.resume(folder, 99):
        with pytest.raises(RunError, match="damaged"):
            opener(folder)
    assert contents(folder) == before


def test_a_newer_format_asks_for_an_upgrade(folder):
    edit_config(folder, format=99, settings=None)
    with pytest.raises(RunError, match="upgrade worldmodel"):
        wm.load(folder)


@pytest.mark.parametrize(
    "mistake",
    [{"steps": 59}, {"steps": 10**13}, {"env": "CartPole-v1"}, {"agent": "dqn"}, {"env": "No-v0"}],
)
def test_a_refused_resume_changes_nothing(folder, mistake):
    (folder / ".lock").unlink(missing_ok=True)
    before = contents(folder)
    with pytest.raises((SettingsError, EnvError)):
        wm.resume(folder, **{"steps": 99} | mistake)
    assert contents(folder) == before


def test_an_existing_folder_is_never_overwritten(folder):
    before = contents(folder)
    for out in folder, folder / "config.json":
        with pytest.raises(RunError):
            wm.train(Toy, steps=5, out=out)
    assert contents(folder) == before
    first, second = (wm.train(Toy, "random", steps=1, **QUICK).folder for _ in range(2))
    assert first != second


def test_a_name_cannot_lead_out_of_the_runs_folder(tmp_path):
    run = wm.train(type("../../x", (Toy,), {}), "random", steps=1, **QUICK)
    assert run.folder.resolve().parent == tmp_path.resolve() / "runs"


def test_two_processes_cannot_write_one_run(folder):
    with wm.reopen(folder):
        command = [sys.executable, "-m", "worldmodel", "resume", folder, "--steps", "99"]
        rival = subprocess.run(command, capture_output=True, text=True)
        assert wm.load(folder).steps == 60
    assert (rival.returncode, "another process" in rival.stderr) == (2, True)
    assert wm.resume(folder, 99).steps == 99


@pytest.mark.parametrize("field", ["env", "eval_env"])
@pytest.mark.parametrize("source", ["planted:Thing-v0", "planted.py:Thing"])
def test_a_strangers_run_imports_nothing(folder, field, source, monkeypatch):
    Path("planted.py").write_text("open('ran', 'w').close()")
    monkeypatch.syspath_prepend(Path.cwd())
    edit_config(folder, **{field: source, f"{field}_id": source})
    assert wm.load(folder).steps == 60
    with pytest.raises(RunError, match="if you trust it"):
        wm.resume(folder, 99)
    assert not Path("ran").exists()


def test_a_resumed_run_keeps_its_twin_and_its_kwargs():
    wm.train(Toy, "random", steps=5, eval_env=Toy(), out="twinned")
    with pytest.raises(RunError, match="pass its eval_env"):
        wm.resume("twinned", 9, env=Toy)
    wm.train("FrozenLake-v1", steps=5, env_kwargs={"map_name": "8x8"}, out="large", **QUICK)
    assert wm.resume("large", 9).spaces.observation_space.n == 64


def test_kwargs_that_json_cannot_hold_are_asked_for_again():
    kwargs = {"failure": threading.Lock(), "fail_at": 99}
    wm.train(Toy, "random", steps=5, env_kwargs=kwargs, out="run", **QUICK)
    with pytest.raises(RunError, match="env_kwargs failure could not be saved"):
        wm.resume("run", 9, env=Toy)
    assert wm.resume("run", 9, env=Toy, env_kwargs=kwargs).steps == 9
    assert wm.resume("run", 12, env=Toy()).steps == 12
