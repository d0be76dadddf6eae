"""Whether the past helps to predict the next step: the sign that observations hide something."""

from dataclasses import replace

import numpy as np

from worldmodel.core.history import History
from worldmodel.core.protocols import Model
from worldmodel.core.transitions import Transitions
from worldmodel.models.neural import NeuralModel

DEPTHS = 2, 4, 8
LEAST_STEPS = 128
"""Before this, any model is poor, and the last change is a fair guess at the next."""
TRIAL_STEPS = 4096
LEAST_ERROR = 0.3
"""A column that is predicted better than this leaves too little for memory to gain."""
GAIN = 0.2
"""Memory must cut the error of such a column to this share."""


def memory_needed(model: Model, real: Transitions[np.ndarray], checked: int) -> int | None:
    """A greater depth than `model` has, if one is called for.

    A trial costs a fit, so it is made only when the data has doubled since `checked` steps.
    """
    size = len(real.reward)
    if not isinstance(model, NeuralModel) or size < LEAST_STEPS:
        return None
    history, errors = model.task.history, model.column_errors
    depths = [depth for depth in DEPTHS if depth > history.depth][:2]
    if size.bit_length() == checked.bit_length() or errors.max() < LEAST_ERROR or not depths:
        return None

    def helps(depth: int) -> bool:
        longer = History(history.observations, history.actions, depth)
        trial = NeuralModel(replace(model.task, history=longer))
        trial.fit_dynamics(longer.widen(real.map(lambda column: column[-TRIAL_STEPS:])))
        cut = (errors > LEAST_ERROR) & (trial.column_errors < GAIN * errors)
        return bool(cut.any() and trial.column_errors.mean() < 0.8 * errors.mean())

    if not helps(depths[-1]):
        return None
    return depths[0] if helps(depths[0]) else depths[-1]
