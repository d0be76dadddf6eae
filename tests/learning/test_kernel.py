"""The Gaussian process, on rewards whose formula is known."""

import pytest
import torch

from worldmodel.models.kernel import Kernel


def fitted(formula, noise=0.0):
    generator = torch.Generator().manual_seed(0)
    known, fresh = torch.randn(2, 100, 12, generator=generator)
    kernel = Kernel("cpu")
    kernel.fit(known, formula(known) + noise * torch.randn(100, generator=generator))
    return kernel, fresh


def miss(kernel, formula, inputs):
    return ((kernel(inputs)[:, 0] - formula(inputs)).std() / formula(inputs).std()).item()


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
