"""The neural model on worlds whose truth is known."""

import numpy as np
import pytest
import torch

import worldmodel as wm
from worldmodel.core.history import History
from worldmodel.core.layout import Layout
from worldmodel.core.transitions import Transitions
from worldmodel.models.neural import NeuralModel

SIZE = 2000
CHANCES = np.array([0.7, 0.2, 0.1])


@pytest.fixture(scope="module")
def step():
    """One number moves by rule, one is noisy where the first is positive, and a die is cast."""
    rng, unbounded = np.random.default_rng(0), np.full(2, np.inf)
    numbers, action = rng.uniform(-2, 2, (SIZE, 2)), rng.integers(2, size=(SIZE, 1)) * 1.0
    noise = rng.normal(0, 0.5, SIZE) * (numbers[:, 0] > 0)
    moved = numbers + np.stack([0.1 * np.sin(2 * numbers[:, 1]) + 0.1 * action[:, 0], noise], 1)
    dice = rng.choice(3, (2, SIZE, 1), p=CHANCES)
    state, following = np.hstack([numbers, dice[0]]), np.hstack([moved, dice[1]])
    ended, never = rng.random(SIZE) < 0.1 * action[:, 0], np.zeros(SIZE, bool)
    reward, masks = np.where(ended, -50, numbers[:, 0] ** 2), np.ones((SIZE, 2), bool)
    layout = Layout(-unbounded, unbounded, np.zeros(2, bool), (3,))
    task = wm.Task(History(layout, Layout.of_categories(2)))
    model = NeuralModel(task)
    for _ in range(2):
        model.fit(Transitions(state, action, reward, following, ended, never, ~never, masks, masks))

    def step(x, y, action):
        states = torch.tensor([[x, y, 0.0]], dtype=torch.float64).repeat(4000, 1)
        return model.step(states, torch.full_like(states[:, :1], action), task.generator("test"))

    return step


def test_a_rule_is_learned_closely(step):
    assert step(-1, 0.5, 1).observation[:, 0].mean() == pytest.approx(
        -0.9 + 0.1 * np.sin(1), abs=0.01
    )


def test_noise_has_its_true_size_in_each_place(step):
    assert step(1, 0, 0).observation[:, 1].std() == pytest.approx(0.5, rel=0.3)
    assert step(-1, 0, 0).observation[:, 1].std() < 0.1


def test_noise_is_not_doubt_but_unknown_ground_is(step):
    assert step(1, 0, 0).doubt.median() < 0.1
    assert step(4, 0, 0).doubt.median() > 0.5


def test_categories_come_with_their_chances(step):
    dice = torch.cat([step(x, y, 0).observation[:, 2] for x in (-1, 0, 1) for y in (-1, 1)])
    assert (dice.long().bincount() / len(dice)).tolist() == pytest.approx(CHANCES, abs=0.06)


def test_a_chance_ending_keeps_its_odds_and_its_own_reward(step):
    risky = [step(x, y, 1) for x in (-1.5, -0.5, 0.5, 1.5) for y in (-1.5, -0.5, 0.5, 1.5)]
    assert np.mean([each.terminated.float().mean() for each in risky]) == pytest.approx(
        0.1, abs=0.04
    )
    assert step(1, 0, 0).terminated.float().mean() < 0.02
    _, reward, ended, *_ = risky[0]
    assert (reward[ended] == -50).all()
    assert reward[~ended].mean() == pytest.approx(2.25, abs=0.15)


def test_only_noise_far_above_the_usual_is_a_jolt():
    rng = np.random.default_rng(0)
    state = rng.uniform(-1, 1, (1000, 1))
    model = fitted_to(state, state + rng.normal(0, np.where(state > 0.6, 0.5, 0.02)), state[:, 0])
    assert imagine(model, 0.0).jolt.max() == 0
    assert imagine(model, 0.9).jolt.min() > 0.2


def test_flags_stay_whole_and_a_crossed_bound_is_no_wall():
    rng = np.random.default_rng(0)
    state = np.column_stack([rng.uniform(0, 3, 300), rng.integers(2, size=300)])
    following = np.column_stack([state[:, 0] + 0.1, rng.integers(2, size=300)])
    seen = imagine(fitted_to(state, following, state[:, 0], bound=1.0), 2.0, 1.0).observation
    assert seen[:, 0].mean() == pytest.approx(2.1, abs=0.05)
    assert set(seen[:, 1].tolist()) == {0, 1}


@pytest.mark.parametrize("pays_for_progress", [True, False])
def test_a_reward_for_progress_is_told_from_one_for_being_there(pays_for_progress):
    rng = np.random.default_rng(0)
    state = rng.uniform(-1, 1, (1200, 1))
    following = state + rng.normal(0, 0.1, state.shape)
    reward = -(following[:, 0] ** 2) + pays_for_progress * state[:, 0] ** 2
    model = fitted_to(state, following, reward)
    step = imagine(model, 0.5)
    truth = -(step.observation[:, 0] ** 2) + pays_for_progress * 0.25
    assert model.progress.explains == pays_for_progress
    assert (step.reward - truth).abs().mean() < 0.02


def fitted_to(state, following, reward, bound=np.inf):
    (size, width), never = state.shape, np.zeros(len(state), bool)
    layout = Layout(np.full(width, -bound), np.full(width, bound), np.zeros(width, bool))
    model = NeuralModel(wm.Task(History(layout, Layout.of_categories(1))))
    action, masks = np.zeros((size, 1)), np.ones((size, 1), bool)
    model.fit(Transitions(state, action, reward, following, never, never, ~never, masks, masks))
    return model


def imagine(model, *state):
    states = torch.tensor([state], dtype=torch.float64).repeat(500, 1)
    return model.step(states, 0 * states[:, :1], model.task.generator("test"))
