"""Learning from logged transitions, and exporting them."""

import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import toys
from gymnasium import spaces
from toys import QUICK, Masked, Toy, agents_for

import worldmodel as wm
from worldmodel.errors import DataError, SettingsError

MAKERS = Masked, toys.nested, toys.uneven_actions, toys.planes


def read(data, env=None, **more):
    return wm.train(
        env, "random" if env else "auto", data=data, steps=int(bool(env)), **QUICK, **more
    )


def logged(run):
    return [column[: run.config.logged] for column in run.transitions]


def assert_holds(run, source):
    assert all(map(np.array_equal, logged(run), source.transitions))


@pytest.mark.parametrize("make", MAKERS)
@pytest.mark.parametrize(
    "way", ["log.csv", "log.npz", "minari:toys/log-v0", "arrays", "folder", "run"]
)
def test_what_is_exported_comes_back_whole(make, way):
    source = wm.train(make, "random", steps=40, **QUICK)
    if way.startswith("minari"):
        pytest.importorskip("minari")
    ready = {"arrays": source.to_arrays(), "folder": source.folder, "run": source}
    if way not in ready:
        assert source.export(way).exists()
    assert_holds(read(ready.get(way, way), make), source)


@pytest.mark.parametrize("way", ["log.csv", "log.npz"])
def test_a_run_from_a_file_alone_plays_in_the_real_environment(way):
    source = wm.train("Blackjack-v1", "random", steps=300, **QUICK)
    source.export(way)
    run = read(
        way,
        action_space=spaces.Discrete(2),
        observation_space=gym.make("Blackjack-v1").observation_space,
    )
    assert_holds(run, source)
    assert wm.evaluate(run.agent, "Blackjack-v1", 3).steps >= 3


def test_inferred_spaces_fit_the_real_environment():
    wm.train("Pendulum-v1", "random", steps=60, **QUICK).export("log.csv")
    run = read("log.csv")
    taken = run.transitions.action
    assert run.spaces.action_space == spaces.Box(taken.min(), taken.max(), (1,))
    assert wm.evaluate(run.agent, "Pendulum-v1", 1).steps == 200
    resumed = wm.resume(run.folder, 10, env="Pendulum-v1")
    assert (resumed.steps, resumed.trainer.agent.task.caution) == (10, 1)
    assert run.trainer.agent.task.caution > 1
    assert wm.resume(run.folder, 12).steps == 12


def corridor(rows=60):
    """Action 0 stays, for nothing. Action 1 walks right, and the third step pays and ends."""
    observation, action = np.arange(rows) // 2 % 3, np.arange(rows) % 2
    ends = (observation == 2) & (action == 1)
    return {
        "observation": observation,
        "action": action,
        "reward": ends * 5.0,
        "next_observation": observation + action,
        "terminated": ends,
    }


def test_data_alone_gives_a_model_a_policy_and_an_estimate():
    run = wm.train(data=corridor(), effort=0.05)
    assert (run.steps, run.eval_steps, run.curve[-1].returns) == (0, 0, ())
    assert [run.agent.act(seen) for seen in range(3)] == [1, 1, 1]
    assert run.estimate().mean == 5
    assert "estimated return 5, not measured" in str(run.estimate())
    assert wm.load(run.folder).estimate() == run.estimate()
    assert wm.resume(run.folder).steps == 0


def test_the_policy_stays_where_the_data_supports_it():
    costly = corridor() | {"reward": corridor()["reward"] - 1}
    run = wm.train(data=costly, action_space=spaces.Discrete(4))
    assert [run.agent.act(seen) for seen in range(3)] == [1, 1, 1]


def test_an_environment_with_no_steps_only_evaluates():
    env, source = Toy(), wm.train(Toy, "random", steps=30, **QUICK)
    run = wm.train(env, data=source, steps=0, effort=0.05, eval_episodes=2)
    assert (run.steps, run.eval_steps, len(env.history)) == (0, 14, 14)


@pytest.mark.parametrize("agent", [name for name in agents_for(Masked()) if name != "random"])
def test_every_agent_takes_a_warm_start(agent):
    source = wm.train(Masked, "random", steps=130, **QUICK)
    warm = wm.train(Masked, agent, data=source, steps=3, **QUICK)
    assert (warm.steps, len(warm.transitions.reward), warm.curve[0].steps) == (3, 133, 0)
    assert toys.actions(wm.load(warm.folder)) == toys.actions(warm)


@pytest.mark.parametrize("agent", ["auto", "q-learning", "dqn"])
def test_a_warm_start_knows_the_task_before_its_first_step(agent):
    known = spaces.Discrete(4), spaces.Discrete(2)
    with wm.start(*known, agent, data=corridor(600), gamma=0.5) as run:
        assert [run.agent.act(seen) for seen in range(3)] == [1, 1, 1]


def test_a_warm_start_resumes_to_the_bit():
    source = wm.train(Toy, "random", steps=30, **QUICK)
    with pytest.raises(KeyboardInterrupt):
        env = Toy(fail_at=15, failure=toys.raising(KeyboardInterrupt))
        wm.train(env, data=source, steps=20, out="run", **QUICK)
    unbroken = toys.learned(wm.train(Toy, data=source, steps=20, **QUICK))
    assert toys.learned(wm.resume("run", env=Toy)) == unbroken
    for name in "agent.safetensors", "curve.csv":  # as if killed while it learned from the log
        Path("run", name).unlink()
    assert toys.learned(wm.resume("run", env=Toy)) == unbroken


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"agent": "dqn"}, "has no model"),
        ({"steps": 10}, "give an env"),
        ({"env": Toy, "action_space": spaces.Discrete(2)}, "gives the spaces"),
    ],
)
def test_what_data_alone_cannot_do_is_refused(arguments, cause):
    with pytest.raises(SettingsError, match=cause):
        wm.train(data=corridor(), **arguments)
    assert not Path("runs").exists()


def test_data_from_another_environment_is_refused():
    source = wm.train("FrozenLake-v1", "random", steps=10, **QUICK)
    with pytest.raises(DataError, match=r"the data's is Discrete\(16\)"):
        read(source, "FrozenLake8x8-v1")


def test_an_export_overwrites_nothing():
    run = wm.train(Toy, "random", steps=10, **QUICK)
    before = run.export("log.csv").read_bytes()
    for destination, cause in ("log.csv", "exists"), ("log.txt", "must end in"):
        with pytest.raises(DataError, match=cause):
            run.export(destination)
    assert Path("log.csv").read_bytes() == before


def test_a_pickle_in_an_npz_file_is_not_loaded():
    np.savez("log.npz", **corridor() | {"reward": np.array([None] * 60)})
    with pytest.raises(DataError, match=r"cannot read log\.npz"):
        read("log.npz")


def test_minari_reads_what_we_write_and_imports_nothing_for_us(monkeypatch):
    minari = pytest.importorskip("minari")
    source = wm.train("CartPole-v1", "random", steps=50, **QUICK)
    file = source.export("minari:pole-v0") / "data" / "metadata.json"
    dataset = minari.load_dataset("pole-v0")
    assert (dataset.total_steps, len(dataset[0].observations)) == (50, len(dataset[0].actions) + 1)
    assert_holds(read(dataset, "CartPole-v1"), source)

    Path("planted.py").write_text("open('ran', 'w').close()")
    monkeypatch.syspath_prepend(Path.cwd())
    spec = gym.envs.registration.EnvSpec("Planted-v0", "planted:Thing").to_json()
    metadata = json.loads(file.read_text()) | {"env_spec": spec}
    file.write_text(json.dumps(metadata))
    assert_holds(read("minari:pole-v0", "CartPole-v1"), source)
    del metadata["action_space"]
    file.write_text(json.dumps(metadata))
    with pytest.raises(DataError, match="lists no spaces"):
        read("minari:pole-v0")
    assert not Path("ran").exists()


@pytest.mark.parametrize("name", ["minari:../../out-v0", "minari:absent-v0"])
def test_a_minari_id_names_a_local_dataset(name):
    pytest.importorskip("minari")
    with pytest.raises(DataError, match="Minari"):
        read(name)


def test_an_estimate_agrees_with_the_exact_return_where_episodes_differ_in_length():
    run = wm.train("worldmodel/GridWorld-v0", steps=2000, eval_episodes=0)
    exact = wm.evaluate(run.agent, "worldmodel/GridWorld-v0", 1).exact
    assert run.estimate().mean == pytest.approx(exact, abs=0.08)
