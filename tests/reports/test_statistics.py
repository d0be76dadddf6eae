import numpy as np
import pytest
from scipy import stats

from worldmodel.reports.statistics import Censored, interquartile_mean, ratio_of_medians

SHAPES = {
    "skewed": stats.lognorm(1).ppf,
    "capped": lambda chance: np.minimum(stats.norm(480, 60).ppf(chance), 500),
    "some fail": lambda chance: 100 * chance + 400 * (chance > 0.3),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_the_interval_of_ten_seeds_covers_the_true_interquartile_mean(shape):
    truth = SHAPES[shape](np.linspace(0.25, 0.75, 10_001)).mean()
    estimate = interquartile_mean(SHAPES[shape](np.random.default_rng(1).random((10, 1000))))
    assert 0.9 <= np.mean((estimate.low <= truth) & (truth <= estimate.high)) <= 0.99


@pytest.mark.parametrize("budget", [np.inf, 3500])
def test_the_interval_of_ten_seeds_covers_the_true_ratio(budget):
    rng = np.random.default_rng(2)

    def seeds(median):
        steps = rng.lognormal(np.log(median), 0.6, 10)
        return Censored(steps.clip(max=budget), steps <= budget)

    ratios = [ratio_of_medians(seeds(3000), seeds(1000)) for _ in range(300)]
    assert np.mean([ratio.low <= 3 <= ratio.high for ratio in ratios]) >= 0.9


@pytest.mark.parametrize("seeds", [1, 3, 5, 10])
def test_the_interquartile_mean_is_scipys_trimmed_mean(seeds):
    scores = np.random.default_rng(seeds).random(seeds)
    assert interquartile_mean(scores).value == pytest.approx(stats.trim_mean(scores, 0.25))


@pytest.mark.parametrize("score", [500.0, 0.1])
def test_equal_scores_give_an_interval_of_no_width(score):
    assert interquartile_mean(np.full(7, score)) == (score, score, score)
