"""The part of the reward that pays for progress: the rise of some potential over the step."""

import numpy as np
import torch
from torch import Tensor

from worldmodel.core.features import spread
from worldmodel.core.networks import MLP, Adam
from worldmodel.core.sampling import draw_rows
from worldmodel.models.lessons import Lesson

LEAST_STEPS = 1000
"""With fewer, any rewards could be learned by heart as a running total."""
MOST_LEFT = 0.35
"""A potential is used only if it leaves less than this share of the rewards unexplained."""
STRIDE = 10.0
"""A potential spans about this many rewards."""


class Progress:
    """Errors in a potential cancel along any path. The same errors in a plain reward model would
    add up, and pay a policy for circling wherever they are positive."""

    persists = ("network", "costs", "adam", "scale", "explains")

    def __init__(self, inputs: int, actions: int, generator: torch.Generator) -> None:
        self.network = MLP([inputs, 64, 64, 1], generator, smooth=True)
        self.costs = torch.zeros(actions, device=generator.device, requires_grad=True)
        """What each action costs by itself, which must not be mistaken for progress."""
        self.adam, self._generator = Adam([*self.network.weights, self.costs]), generator
        self.scale, self.explains = 1.0, False

    def __call__(self, before: Tensor, after: Tensor) -> Tensor:
        """(B,), from the features of the observations."""
        lower, upper = self.network(torch.cat([before, after]))[:, 0].chunk(2)
        return (upper - lower) * (STRIDE * self.scale)

    def fit(
        self, before: Tensor, actions: Tensor, after: Tensor, rewards: np.ndarray, lesson: Lesson
    ) -> None:
        if len(rewards) < LEAST_STEPS or not np.ptp(rewards):
            return
        self.scale, paid = float(spread(rewards)), before.new_tensor(rewards)
        for rate in lesson.rates(self.network):
            rows = draw_rows(len(paid), lesson.batch, self._generator)
            left = (paid[rows] - self(before[rows], after[rows])) / self.scale
            left = left - actions[rows] @ self.costs
            # Nearly an absolute error, so that a rare jolt does not spoil the ordinary steps.
            self.adam.descend(((left - left.median()).square() + 1e-3).sqrt().mean(), rate)
        with torch.no_grad():
            self.explains = _scatter(paid - self(before, after)) < MOST_LEFT * _scatter(paid)


def _scatter(values: Tensor) -> float:
    return (values - values.median()).abs().mean().item()
