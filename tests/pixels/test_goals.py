"""Grids whose one reward lies at the end of a long way."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from toys import QUICK, Toy, same_transitions

import worldmodel as wm
from worldmodel.core.networks import one_thread
from worldmodel.learners.deep_q import DeepQ
from worldmodel.models.syllabus import Syllabus

COMBINATION = 2, 0, 3, 3, 1, 2, 0, 1


class Lock(gym.Env):
    """One action of four moves the dot on, one does nothing, and two send it back to the start.

    A random player opens it once in about 13,000 steps.
    """

    observation_space, action_space = spaces.Box(0, 1, (5, 5, 1), bool), spaces.Discrete(4)

    def look(self):
        return (np.arange(25) == 3 * self.done).reshape(5, 5, 1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.done = self.steps = 0
        return self.look(), {}

    def step(self, action):
        miss = (action - COMBINATION[self.done]) % 4
        self.done, self.steps = [self.done + 1, self.done, 0, 0][miss], self.steps + 1
        opened = self.done == len(COMBINATION)
        return self.look(), float(opened), opened, self.steps == 60, {}


def test_auto_finds_the_combination_and_opens_the_lock():
    run = wm.train(Lock(), steps=750, eval_episodes=0)
    assert wm.evaluate(run.agent, Lock(), episodes=1).mean == 1


class Unplugged(Lock):
    """It fails as its third episode begins."""

    episodes = 0

    def reset(self, *, seed=None, options=None):
        self.episodes += 1
        if self.episodes == 3:
            raise OSError("unplugged")
        return super().reset(seed=seed)


def test_a_search_by_counts_carries_on_alike_after_a_resume(monkeypatch):
    monkeypatch.setattr(wm.Run, "brief_seconds", 0)
    with pytest.raises(OSError, match="unplugged"):
        wm.train(Unplugged(), steps=200, out="run", **QUICK)
    stopped = wm.load("run").trainer
    assert stopped.steps > 100 and len(stopped.agent.curiosity.tour.model.cells)
    assert same_transitions(wm.resume("run", env=Lock()), wm.train(Lock(), steps=200, **QUICK))


def test_frames_that_never_come_back_are_not_counted():
    static = Toy(spaces.Box(0, 1, (5, 5, 2), bool), spaces.Discrete(3))
    tour = wm.train(static, steps=100, reward_free=True, **QUICK).trainer.agent.curiosity.tour
    assert not tour.leads and not len(tour.model.cells)


def test_a_step_taken_many_times_is_taught_as_often_as_one_taken_once():
    data = wm.train(Lock(), "random", steps=300, eval_episodes=0).trainer.replay.data
    pairs = np.column_stack([np.asarray(data.state), data.action])
    _, kinds, repeats = np.unique(pairs, axis=0, return_inverse=True, return_counts=True)
    assert repeats.max() > 20 * repeats.min()
    syllabus = Syllabus(torch.Generator().manual_seed(0))
    syllabus.add(data, torch.ones(len(pairs)))
    syllabus.unseen = syllabus.unseen[:0]
    real = data._replace(state=torch.tensor(pairs))
    rows = torch.cat([syllabus.draw(real).rows for _ in range(300)])
    taught = np.bincount(kinds[rows], minlength=len(repeats)) / len(rows)
    assert taught == pytest.approx(1 / len(repeats), rel=0.3)


class Doors(Toy):
    """Each episode is one choice, and the second door pays a little less."""

    def __init__(self):
        super().__init__(spaces.Discrete(1), spaces.Discrete(2))

    def step(self, action):
        return 0, 1 - 0.1 * action, True, False, {}


def test_widening_by_half_keeps_the_best_value_and_doubles_the_gap_to_it():
    trainer = wm.train(Doors(), "random", steps=50, eval_episodes=0).trainer
    task, data = trainer.agent.task, trainer.replay.data
    learner, real = DeepQ(task, 16, rate=0.02, widening=0.5), data.map(task.tensor)
    learner.calibrate(data)
    with one_thread():
        for left in np.linspace(1, 0, 1000):
            learner.descend(real.state, real.action, real.reward, left)
    best, second = (learner.value(real.state[:1], mask[None]) for mask in torch.eye(2).bool())
    assert best.item() == pytest.approx(1, abs=0.01)
    assert second.item() == pytest.approx(1 - 0.1 / (1 - 0.5), abs=0.01)
