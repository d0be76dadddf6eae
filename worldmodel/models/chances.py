"""The chances of outcomes from few counts, by empirical Bayes.

A world tends to use the same few probabilities everywhere: it is deterministic, or always slips
one time in ten. Which ones is learned from all pairs together, and sharpens each pair's estimate.
"""

import numpy as np
from scipy.special import expit, softmax

LEVELS = np.append(expit(np.linspace(-6, 5, 56)), 1 - 1e-9)
_LOGS = np.log([LEVELS, 1 - LEVELS])
PRIOR_COUNTS = 100
"""The most that the prior weighs, so that a pair's own counts win in the end."""


def fit_prior(counts: np.ndarray, tries: np.ndarray) -> np.ndarray:
    """How common each of LEVELS is, from outcomes that were seen `counts` times in `tries`."""
    if (counts == tries).all():
        return np.where(LEVELS[-1] == LEVELS, 1.0, 1e-12)
    cases, weights = np.unique(np.stack([counts, tries - counts], 1), axis=0, return_counts=True)
    likelihood = softmax(cases @ _LOGS, axis=1)
    unseen = (1 - LEVELS) ** cases.sum(1, keepdims=True)
    prior = LEVELS * (1 - LEVELS) + 1e-2
    for _ in range(50):  # expectation-maximisation: the outcomes never seen are the missing data
        prior /= prior.sum()
        seen = (weights / (likelihood @ prior)) @ likelihood
        hidden = (weights / (1 - unseen @ prior)) @ unseen
        prior = prior * (seen + hidden) + 1e-6
    return prior / prior.sum()


def estimate(prior: np.ndarray, counts: np.ndarray, tries: np.ndarray) -> np.ndarray:
    """The chance of each outcome that was seen `counts` times in `tries`."""
    chances, doubtful = np.ones(len(counts)), counts < tries
    counts, tries = counts[doubtful], tries[doubtful]
    posterior = softmax(np.stack([counts, tries - counts], 1) @ _LOGS + np.log(prior), axis=1)
    chances[doubtful] = (counts + PRIOR_COUNTS * posterior @ LEVELS) / (tries + PRIOR_COUNTS)
    return chances


def chance_of_novelty(prior: np.ndarray, tries: np.ndarray) -> np.ndarray:
    """The chance that a pair tried so many times has its next outcome never yet seen."""
    different, which = np.unique(tries, return_inverse=True)
    drawn = prior * LEVELS / (prior @ LEVELS)
    return (np.exp(different[:, None] * _LOGS[1]) @ drawn)[which].reshape(tries.shape)
