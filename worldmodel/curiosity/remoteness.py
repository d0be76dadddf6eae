"""How far from the beaten track an observation lies."""

import numpy as np
import torch
from torch import Tensor

from worldmodel.core.features import spread
from worldmodel.core.protocols import Task
from worldmodel.core.sampling import survey

LANDMARKS = 256
REACH = 0.2
"""How far a visit counts, as a share of the spread of each column."""


class Remoteness:
    """A count bonus for numbers: 1 where nothing was ever seen, and less with each visit nearby.

    A model can be sure of the dynamics in a place, and yet a reward may be waiting there.
    """

    def __init__(self, task: Task, seen: np.ndarray, columns: np.ndarray) -> None:
        self._columns, seen = task.tensor(columns), seen[:, columns]
        self._width = task.tensor(REACH * spread(seen) * np.sqrt(2 * len(columns)))
        landmarks = survey(seen, LANDMARKS)
        self._landmarks = task.tensor(landmarks) / self._width
        self._each = len(seen) / len(landmarks)

    def __call__(self, observations: Tensor) -> Tensor:
        gaps = torch.cdist(observations[:, self._columns] / self._width, self._landmarks).float()
        return (1 + self._each * gaps.square_().neg_().clamp_(min=-30).exp_().sum(1)).rsqrt()
