"""Whether the past helps to predict the next step, which shows that the observation hides something."""

from dataclasses import replace

import numpy as np

from worldmodel.core.history import History
from worldmodel.core.protocols import Model
from worldmodel.core.transitions import Transitions
from worldmodel.models.neural import NeuralModel

DEPTHS = 2, 4, 8
LEAST_STEPS = 128
"""Before this, any model is poor, and the last change is a fair guess at the next."""
LEAST_ERROR = 0.15
"""A column that is predicted better than this leaves too little for memory to gain."""
GAIN = 0.4
"""Memory must cut the error of such columns to this share."""


def memory_needed(model: Model, real: Transitions[np.ndarray], checked: int) -> int | None:
    """A greater depth than `model` has, if one is called for.

    A trial costs a fit, so it is made only when the data has doubled since `checked` steps.
    """
    if not isinstance(model, NeuralModel) or len(real.reward).bit_length() == checked.bit_length():
        return None
    if len(real.reward) < LEAST_STEPS:
        return None
    history, missed = model.task.history, model.column_errors > LEAST_ERROR
    if not missed.any():
        return None
    for depth in [depth for depth in DEPTHS if depth > history.depth][:2]:
        longer = History(history.observations, history.actions, depth)
        trial = NeuralModel(replace(model.task, history=longer))
        trial.fit_dynamics(longer.widen(real))
        gains = model.column_errors - trial.column_errors
        if (trial.column_errors < GAIN * model.column_errors)[
            missed
        ].any() and gains.mean() > 0.2 * model.column_errors.mean():
            return depth
    return None
