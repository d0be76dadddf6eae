"""The small pieces, against closed forms and outside references."""

import numpy as np
import pytest
import torch

from worldmodel.core.features import Features
from worldmodel.core.grids import Cells, Choices
from worldmodel.core.history import History
from worldmodel.core.layout import Layout
from worldmodel.core.networks import MLP, Adam
from worldmodel.core.transitions import Transitions
from worldmodel.curiosity.self_model import losses_ahead
from worldmodel.learners.returns import lambda_returns
from worldmodel.models import chances


def mixed(numbers, *sizes):
    return Layout(-np.ones(numbers), 3 * np.ones(numbers), np.zeros(numbers, bool), sizes)


def draw(layout, count, rng):
    mask = np.ones(layout.mask_width, bool)
    return np.array([layout.sample(rng, mask) for _ in range(count)])


@pytest.mark.parametrize("trace", [0.0, 0.6, 1.0])
def test_lambda_returns_are_the_weighted_mean_of_n_step_returns(trace):
    rewards, values = np.random.default_rng(0).normal(size=(2, 6))
    gamma, discounts = 0.9, 0.9 ** np.arange(6)
    n_step = np.cumsum(discounts * rewards) + gamma * discounts * values
    weights = np.append((1 - trace) * trace ** np.arange(5), trace**5)
    columns = [rewards, np.full(6, gamma), values, np.full(6, trace)]
    returns = lambda_returns(*(torch.tensor(column)[:, None] for column in columns))
    assert returns[0, 0].item() == pytest.approx(weights @ n_step)


def test_adam_takes_the_steps_of_torchs_own():
    ours, theirs = (MLP([3, 8, 2], torch.Generator().manual_seed(0)) for _ in range(2))
    adam, inputs = Adam(ours.weights), torch.linspace(-1, 1, 15).view(5, 3)
    reference = torch.optim.Adam(theirs.weights, 0.01, betas=(0.9, 0.99), weight_decay=0.1)
    for _ in range(10):
        adam.descend((ours(inputs) - 1).square().mean(), 0.01, prior=0.1)
        reference.zero_grad()
        (theirs(inputs) - 1).square().mean().backward()
        reference.step()
    torch.testing.assert_close(ours(inputs), theirs(inputs))


def test_a_widened_ensemble_predicts_what_it_did():
    network, inputs = MLP([3, 8, 8, 2], torch.Generator(), 4, smooth=True), torch.ones(5, 3)
    before = network(inputs)
    network.widen(16)
    assert network.hidden == 16
    torch.testing.assert_close(network(inputs), before)


def test_features_lead_back_to_their_vectors_despite_a_huge_offset():
    layout = mixed(2, 3, 3, 5)
    vectors = draw(layout, 50, np.random.default_rng(0))
    vectors[:, 0] += 1e9
    features = Features(layout, "cpu")
    features.fit(vectors)
    back = features.vectors(features(torch.tensor(vectors)))
    np.testing.assert_allclose(back, vectors, rtol=0, atol=1e-5)


@pytest.mark.parametrize("layout", [mixed(1), mixed(2, 3), mixed(0, 2, 4), mixed(3)])
def test_each_choice_finds_its_own_number(layout):
    choices = Choices(layout)
    assert choices.index(choices.vectors).tolist() == list(range(Choices.count(layout)))


def test_a_state_lies_within_half_a_bin_of_its_cells_center():
    states, cells = draw(mixed(2, 3), 500, np.random.default_rng(0)), Cells(mixed(2, 3))
    cells.span(states, 100)
    found = cells.add(states)
    assert np.abs(cells.centers[found] - states).max() <= 4 / 10 / 2


@pytest.mark.parametrize("depth", [1, 2, 5])
def test_widening_a_log_gives_the_states_met_step_by_step(depth):
    rng, history = np.random.default_rng(depth), History(mixed(2, 3), mixed(1, 2), depth)
    seen, actions = draw(history.observations, 41, rng), draw(history.actions, 40, rng)
    first, blank = np.append(True, rng.random(39) < 0.15), np.zeros(40)
    wide = history.widen(
        Transitions(seen[:-1], actions, blank, seen[1:], *[blank] * 2, first, *[blank] * 2)
    )
    state = None
    for t in range(40):
        state = history.start(seen[t]) if first[t] else state
        np.testing.assert_array_equal(wide.state[t], state)
        state = history.push(*map(torch.tensor, (state, actions[t], seen[t + 1]))).numpy()
        np.testing.assert_array_equal(history.latest(state), seen[t + 1])


def test_losses_ahead_stop_at_the_end_of_an_episode():
    first = np.array([1, 0, 0, 1, 0], bool)
    assert losses_ahead(np.array([1.0, 2, 6, 10, 10]), first).tolist() == [3, 4, 6, 10, 10]


@pytest.mark.parametrize("truth", [[1 / 3] * 3, [0.8, 0.1, 0.1]])
def test_shared_chances_beat_plain_frequencies(truth):
    counts = np.random.default_rng(0).multinomial(15, truth, 300)
    seen, tries = counts[counts > 0], np.full(np.count_nonzero(counts), 15)
    truth = np.broadcast_to(truth, counts.shape)[counts > 0]
    estimate = chances.estimate(chances.fit_prior(seen, tries), seen, tries)
    assert np.mean((estimate - truth) ** 2) < 0.5 * np.mean((seen / 15 - truth) ** 2)


def test_many_counts_outweigh_the_prior():
    prior = chances.fit_prior(np.full(300, 10), np.full(300, 30))
    assert chances.estimate(prior, np.array([3700]), np.array([10_000])) == pytest.approx(
        0.37, abs=0.002
    )


def test_a_deterministic_world_holds_no_surprise_after_one_try():
    prior = chances.fit_prior(np.array([1, 4, 2]), np.array([1, 4, 2]))
    assert chances.chance_of_novelty(prior, np.array([0, 1])) == pytest.approx([1, 0], abs=1e-6)
