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
TRUST = 30.0
"""An imagined episode stops once its doubt adds up to this."""
JOLTS = 0.5
"""Or once its jolts do. At a contact, say, a model's noise stands in for what it cannot follow, and
soon shakes a dream loose from anything real. Values there had better rest on real steps."""


class Caution:
    persists = ("price", "rounds")

    def __init__(self, task: Task, wariness: float = 1.0) -> None:
        self.task, self.wariness, self.price, self.rounds = task, wariness, 0.0, 0

    def begin_round(self, data: Transitions[np.ndarray]) -> None:
        self.rounds += 1
        going = data.reward[~data.terminated]
        # If all that pays is staying alive, values are flat, and only the price stops a slow drift.
        surviving = len(going) and 0 < going.min() == going.max()
        seasoned = 0 if surviving else max(0, self.rounds - WARY_ROUNDS)
        wariness = self.wariness * self.task.caution * max(0.05, 0.7**seasoned)
        self.price = DOUBT_PRICE * wariness * reward_scale(data, self.task.gamma)[1]

    def reward(self, step: Prediction) -> Tensor:
        return step.reward if step.doubt is None else step.reward - self.price * step.doubt


def worn(wear: Tensor | float, step: Prediction, horizon: int) -> Tensor:
    """The wear on imagined episodes after a step. At 1 an episode is over."""
    wear = wear + step.terminated + 1 / horizon
    if step.doubt is not None:
        wear = wear + step.doubt.detach() / TRUST
    return wear if step.jolt is None else wear + step.jolt / JOLTS
