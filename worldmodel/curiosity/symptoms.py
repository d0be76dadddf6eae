"""Signs, in the real steps so far, that a policy will not get further by itself."""

import numpy as np

from worldmodel.core.transitions import Transitions, ages

LEAST_STEPS = 1000
MOST_TRIALS = 80
"""After this many endings, it is taken as settled that none is good."""


def stalled(data: Transitions[np.ndarray]) -> bool:
    """Whether the later half of the steps did no better than the quarter before it."""
    size, ends = len(data.first), np.flatnonzero(data.terminated | data.truncated)
    starts = ends - ages(data.first)[ends]
    totals = np.append(0, data.reward.cumsum())
    returns = totals[ends + 1] - totals[starts]
    before, late = returns[(size / 4 <= ends) & (ends < size / 2)], returns[ends >= size / 2]
    if len(before) < 2 or len(late) < 4:
        return False
    return bool(
        np.median(late) <= np.median(before) + late.std() / 4
        and late.max() <= returns[ends < size / 2].max()
    )


def hoped_for_ending(data: Transitions[np.ndarray], gamma: float) -> float | None:
    """What a good ending might pay, if going on pays nothing and endings have been punished.

    A policy that has only ever crashed learns to put the ending off, and so never learns to land.
    """
    later = slice(len(data.reward) // 2, None)
    ended = data.terminated[later]
    if len(data.reward) < LEAST_STEPS or data.terminated.sum() > MOST_TRIALS or ended.all():
        return None
    going = data.reward[later][~ended]
    endings = data.reward[later][ended] if ended.any() else data.reward[data.terminated]
    if not len(endings) or going.mean() > going.std() / 4:
        return None
    lasting = min(0.0, float(np.quantile(going, 0.9)) / (1 - gamma))
    penalty = lasting - float(np.quantile(endings, 0.75))
    return lasting + penalty / 2 if penalty > max(3 * going.std(), -lasting / 10) else None
