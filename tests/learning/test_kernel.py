"""The Gaussian process, on targets whose formula is known."""

import pytest
import torch

from worldmodel.models.kernel import Kernel
from worldmodel.models.noisy_columns import NoisyColumns


def fitted(formula, noise=0.0):
    generator = torch.Generator().manual_seed(0)
    known, fresh = torch.randn(2, 100, 12, generator=generator)
    kernel = Kernel("cpu", thrift=1)
    kernel.fit(known, formula(known) + noise * torch.randn(100, generator=generator))
    return kernel, fresh


def miss(kernel, formula, inputs):
    return ((kernel(inputs) - formula(inputs)).std() / formula(inputs).std()).item()


@pytest.mark.parametrize(
    "formula",
    [lambda x: -(x - 0.5).square().sum(1) / 6, lambda x: (x[:, 0] - x[:, 5]).square() / 3],
)
def test_a_quadratic_is_followed_far_beyond_the_data(formula):
    kernel, fresh = fitted(formula)
    assert miss(kernel, formula, 3 * fresh) < 0.02


def test_inputs_that_do_not_matter_are_dropped():
    def distance(x):
        return x[:, :2].norm(dim=1)

    kernel, fresh = fitted(distance)
    fresh[:, 2:] *= 5
    assert miss(kernel, distance, fresh) < 0.15


def test_noise_is_averaged_away():
    def line(x):
        return x[:, 3]

    kernel, fresh = fitted(line, noise=0.5)
    assert miss(kernel, line, fresh) < 0.35


def test_residuals_are_as_large_as_on_unseen_rows():
    inputs, noise = torch.randn(2, 400, 5, generator=torch.Generator().manual_seed(0))
    residuals = Kernel("cpu", thrift=1).fit(inputs, inputs[:, 0].sin() + 0.3 * noise[:, 0])
    assert residuals.std() == pytest.approx(0.3, rel=0.1)


def test_a_kernel_takes_over_only_the_column_where_it_beats_the_networks():
    inputs, noise = torch.randn(2, 200, 6, generator=torch.Generator().manual_seed(0))
    targets = inputs[:, :3] + 0.5 * noise[:, :3]
    networks_missed = noise[:, :3] * torch.tensor([0.1, 0.9, 0.3])
    noisy, predictions = NoisyColumns("cpu"), torch.zeros(200, 3)
    noisy.fit(inputs, targets, networks_missed)
    noisy.overrule(inputs, predictions)
    assert (predictions[:, 1] - inputs[:, 1]).std() < 0.15
    assert not predictions[:, [0, 2]].any()
