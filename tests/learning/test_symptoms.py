"""When the explorer sets out to try an ending."""

import numpy as np
import pytest

from worldmodel.core.transitions import Transitions
from worldmodel.curiosity.symptoms import hoped_for_ending


def steps(going, endings, size=2000):
    reward, ended = np.resize(going, size).astype(float), np.zeros(size, bool)
    rows = np.linspace(size / 10, size - 1, len(endings)).astype(int)
    reward[rows], ended[rows] = endings, True
    return Transitions(*[ended] * 9)._replace(reward=reward)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_an_ending_that_was_always_punished_is_hoped_to_pay_half_as_much(scale):
    data = steps([scale, -scale], [-100 * scale] * 10)
    assert hoped_for_ending(data, 0.99) == pytest.approx(50 * scale)


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(steps([1, -1], [-100, 100] * 5), id="a good ending is known"),
        pytest.param(steps([1, 0.5], [-100] * 10), id="staying alive pays"),
        pytest.param(steps([-1], [-100] * 10), id="going on costs as much"),
        pytest.param(steps([1, -1], [-100] * 81), id="it was tried often enough"),
        pytest.param(steps([1, -1], [-100] * 5, size=500), id="it is too early to tell"),
        pytest.param(steps([1, -1], []), id="nothing ends"),
    ],
)
def test_otherwise_no_ending_is_sought(data):
    assert hoped_for_ending(data, 0.99) is None
