"""A learned model with another reward in place of its own."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from worldmodel.core.protocols import Model, Prediction
from worldmodel.core.transitions import Transitions


@dataclass
class Rewarded:
    model: Model
    reward: Callable[[Tensor, Tensor, Prediction], Tensor]
    """From states, actions and what followed, to rewards."""

    def fit(self, data: Transitions[np.ndarray]) -> float:
        return self.model.fit(data)

    def step(self, states: Tensor, actions: Tensor, generator: torch.Generator) -> Prediction:
        step = self.model.step(states, actions, generator)
        return step._replace(reward=self.reward(states, actions, step))
