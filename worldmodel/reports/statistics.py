"""Estimates over seeds, with 95% bootstrap intervals. The same scores give the same interval."""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, stdtrit

RESAMPLES = 2000
ENOUGH_SEEDS = 5
"""With fewer, an interval is little more than the range of the seeds, and is no 95% interval."""


class Estimate(NamedTuple):
    value: Any
    low: Any
    high: Any


class Censored(NamedTuple):
    """For each seed, when it solved its task. One that never did has only the time it stopped."""

    at: np.ndarray
    solved: np.ndarray

    @property
    def latest(self) -> np.ndarray:
        return np.where(self.solved, self.at, np.inf)

    @property
    def median(self) -> tuple[float, bool]:
        """And whether it is known: if half the seeds are unsolved, this is only a lower bound."""
        known = math.isfinite(median := float(np.median(self.latest)))
        return median if known else float(np.median(self.at)), known


def interquartile_mean(scores: np.ndarray) -> Estimate:
    """Over the first axis. Like rliable's, it drops n // 4 scores from each end."""
    ranked, cut = np.sort(scores, axis=0), len(scores) // 4
    # Counted from the median, so that equal scores give exactly that score and no width.
    middle = ranked[len(ranked) // 2]
    ranked = ranked - middle
    low, high = _interval(_middle_half_weights(len(ranked)) @ ranked, len(ranked))
    value = ranked[cut : len(ranked) - cut].mean(axis=0)
    return Estimate(middle + value, middle + low, middle + high)


def ratio_of_medians(above: Censored, below: Censored) -> Estimate:
    """The interval allows an unsolved seed any time from its last step to never."""
    counts = len(above.at), len(below.at)
    seeds = sum(counts) if min(counts) > 1 else 1
    least = _medians(above.at, 1) / _medians(below.latest, 2)
    most = _medians(above.latest, 1) / _medians(below.at, 2)
    value = above.median[0] / below.median[0]
    return Estimate(value, _interval(least, seeds)[0], _interval(most, seeds)[1])


def mean_share(shares: np.ndarray, seeds: list[int]) -> Estimate:
    """The mean of `shares` (tasks, points), resampling the seeds within each task."""
    rng, size = np.random.default_rng(0), (RESAMPLES, shares.shape[1])
    draws = [rng.binomial(n, share, size) / n for n, share in zip(seeds, shares, strict=True)]
    return Estimate(shares.mean(axis=0), *_interval(np.mean(draws, axis=0), sum(seeds)))


def _picks(seeds: int, stream: int) -> np.ndarray:
    return np.random.default_rng(stream).integers(seeds, size=(RESAMPLES, seeds))


def _medians(values: np.ndarray, stream: int) -> np.ndarray:
    return np.median(np.sort(values)[_picks(len(values), stream)], axis=1)


@cache
def _middle_half_weights(seeds: int) -> np.ndarray:
    """Each resample's interquartile mean is a fixed weighting of the ranked scores."""
    kept = np.sort(_picks(seeds, 0))[:, seeds // 4 : seeds - seeds // 4]
    return np.array([np.bincount(row, minlength=seeds) for row in kept]) / kept.shape[1]


def _interval(resampled: np.ndarray, seeds: int) -> np.ndarray:
    """The expanded percentile interval. Plain percentiles are too narrow for a few seeds."""
    if seeds < 2:
        return np.full((2, *resampled.shape[1:]), np.nan)
    tail = ndtr(math.sqrt(seeds / (seeds - 1)) * stdtrit(seeds - 1, 0.025))
    return np.quantile(resampled, [tail, 1 - tail], axis=0, method="nearest")
