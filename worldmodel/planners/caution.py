"""What a policy pays for the model's doubt, so that it cannot profit from the model's errors."""

import numpy as np
from torch import Tensor

from worldmodel.core.protocols import Prediction, Task
from worldmodel.core.transitions import Transitions
from worldmodel.learners.critic import reward_scale

DOUBT_PRICE = 1.5
"""What a step of full doubt costs at first, in typical rewards."""
WARY_ROUNDS = 8
"""After these the price falls. Doubt that outlasts many rounds marks a place that is hard to
model, such as a contact, and a policy that shunned it would never learn what is there."""


class Caution:
    persists = ("price", "rounds")

    def __init__(self, task: Task) -> None:
        self.task, self.price, self.rounds = task, 0.0, 0

    def begin_round(self, data: Transitions[np.ndarray]) -> None:
        self.rounds += 1
        going = data.reward[~data.terminated]
        # If all that pays is staying alive, values are flat, and only the price stops a slow drift.
        surviving = len(going) and 0 < going.min() == going.max()
        seasoned = 0 if surviving else max(0, self.rounds - WARY_ROUNDS)
        wariness = self.task.caution * max(0.05, 0.7**seasoned)
        self.price = DOUBT_PRICE * wariness * reward_scale(data, self.task.gamma)[1]

    def reward(self, step: Prediction) -> Tensor:
        return step.reward if step.doubt is None else step.reward - self.price * step.doubt
