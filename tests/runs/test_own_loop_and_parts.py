"""A user's own control loop, and a user's own model, planner and agent."""

import numpy as np
import pytest
import torch
import toys
from gymnasium import spaces
from toys import QUICK, Masked, Toy

import worldmodel as wm
from worldmodel.errors import EnvError, RunError, SettingsError
from worldmodel.loop import episode_seed


def drive(run, env, steps):
    over = True
    for _ in range(steps):
        if over:
            observation, info = env.reset(seed=episode_seed(0, run.steps))
        observation, reward, terminated, truncated, info = env.step(run.ask(observation, info))
        run.tell(observation, reward, terminated, truncated, info)
        over = terminated or truncated


def start(env, agent="auto", **settings):
    return wm.start(env.observation_space, env.action_space, agent, effort=0.05, **settings)


@pytest.mark.parametrize("agent", ["auto", "neural+q-learning", "dqn"])
def test_ask_and_tell_learn_what_train_learns_across_a_crash(agent):
    with pytest.raises(ZeroDivisionError), start(Masked(), agent, out="run") as run:
        drive(run, Masked(), 70)
        raise ZeroDivisionError
    with wm.reopen("run") as run:
        drive(run, Masked(), 50)
    trained = wm.train(Masked, agent, steps=120, **QUICK)
    assert toys.learned(run) == toys.learned(trained)
    assert [point.steps for point in run.curve] == [50, 100, 120]


def test_mistakes_in_asking_and_telling_lose_nothing():
    seen = np.zeros(2)
    with start(Toy(), "random") as run:
        with pytest.raises(SettingsError, match="ask for an action"):
            run.tell(seen, 1.0)
        run.ask(seen)
        with pytest.raises(EnvError, match="step 1: the reward is nan"):
            run.tell(seen, np.nan)
        run.tell(seen, 1.0)
        run.ask(seen + 1)  # not where the last step ended: a new episode
        run.tell(seen, 2.0)
    assert wm.load(run.folder).transitions.reward.tolist() == [1, 2]
    assert run.transitions.first.all()
    for closed in run, wm.load(run.folder):
        with pytest.raises(RunError, match="reopen"):
            closed.ask(seen)


class Averages:
    """A model in which nothing moves, and each action pays its mean."""

    def __init__(self, task):
        self.pay = np.zeros(task.actions.sizes[0])

    def fit(self, data):
        chosen = data.action[:, 0].astype(int)
        self.pay = np.bincount(chosen, data.reward, 3) / np.bincount(chosen, minlength=3).clip(1)
        return 0.5

    def step(self, states, actions, generator):
        reward = torch.tensor(self.pay)[actions[:, 0].long()]
        return wm.Prediction(states, reward, torch.zeros(len(states), dtype=torch.bool))


class SavedAverages(Averages):
    persists = ("pay",)


class Greedy:
    """A planner that looks one step ahead."""

    persists = ()

    def __init__(self, task, model):
        self.task, self.model = task, model

    def plan(self, data):
        pass

    def act(self, state, mask, explore):
        actions = np.flatnonzero(mask)[:, None].astype(float)
        batch = map(self.task.tensor, (np.tile(state, (len(actions), 1)), actions))
        return actions[int(self.model.step(*batch, self.task.generator("greedy")).reward.argmax())]


class Bandit:
    """A whole agent."""

    persists = ("best",)

    def __init__(self, task):
        self.task, self.best = task, None

    def act(self, state, mask):
        return self.best

    def explore(self, replay, state, mask):
        return np.array([len(replay) % 3], float)

    def improve(self, replay):
        self.best = replay.data.action[replay.data.reward.argmax()].copy()


def discrete():
    return Toy(spaces.Discrete(2))


@pytest.mark.parametrize(
    "agent",
    [Averages, SavedAverages, Greedy, Bandit, (SavedAverages, Greedy), ("neural", Greedy)],
)
def test_a_class_of_ones_own_trains_loads_and_resumes(agent):
    run = wm.train(discrete, agent, steps=100, effort=0.3, eval_episodes=1)
    with pytest.raises(SettingsError, match="pass agent="):
        wm.load(run.folder)
    assert toys.actions(wm.load(run.folder, agent)) == toys.actions(run) == [[0]] * 12
    assert wm.resume(run.folder, 110, env=discrete, agent=agent).steps == 110


def test_a_class_that_follows_no_protocol_is_refused():
    with pytest.raises(SettingsError, match="methods fit, step"):
        wm.train(discrete, (Toy, "value-iteration"), steps=5)


def test_what_cannot_be_saved_is_refused_before_any_step():
    class Tabled(Bandit):
        def __init__(self, task):
            self.best = {}

    env = discrete()
    with pytest.raises(SettingsError, match=r"Tabled\.best is a dict"):
        wm.train(env, Tabled, steps=5)
    assert not env.resets


def test_a_new_reward_needs_no_real_step():
    run = wm.train(discrete, steps=100, gamma=0.5, **QUICK)
    assert run.plan(lambda seen, action, following: action == 2).act(0) == 2


@pytest.mark.parametrize(
    ("shape", "agent", "device"),
    [((6, 7, 2), "auto", "cuda"), ((6, 7, 2), "random", "cpu"), ((84,), "auto", "cpu")],
)
def test_a_gpu_is_taken_only_for_networks_that_read_frames(shape, agent, device, monkeypatch):
    def stop(spaces, recipe, settings, logged):
        raise LookupError(settings.device)

    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("worldmodel.experiments.opening.make_trainer", stop)
    with pytest.raises(LookupError, match=device):
        wm.start(spaces.Box(0, 1, shape, bool), spaces.Discrete(3), agent)
