"""Curiosity about where the ensemble's members disagree (Pathak et al., 2019)."""

import numpy as np
import torch
from torch import Tensor

from worldmodel.core.features import spread
from worldmodel.core.protocols import Prediction
from worldmodel.core.transitions import Transitions
from worldmodel.curiosity.seeker import PROBES, Seeker


class Disagreement(Seeker):
    """The model's doubt leaves out what it has found to be noise, so noise holds no appeal."""

    persists = (*Seeker.persists, "floor")
    floor = 0.0

    def prepare(self, data: Transitions[np.ndarray]) -> np.ndarray:
        rng, numbers = self.task.rng("disagreement"), self.task.states.numbers
        states, actions = rng.choice(data.state, PROBES), rng.choice(data.action, PROBES)
        # Doubt that is left where there is data comes from noise that was fitted by chance.
        real = self.task.tensor(states), self.task.tensor(actions)
        self.floor = 0.0
        self.floor = (
            2 * self.bonus(*real, self.model.step(*real, self.generator)).quantile(0.98).item()
        )
        # There is little doubt on the data itself, so the scale is taken just beside it.
        states[:, :numbers] += rng.normal(0, spread(data.state)[:numbers] / 2, (PROBES, numbers))
        batch = self.task.tensor(states), self.task.tensor(actions)
        typical = self.bonus(*batch, self.model.step(*batch, self.generator))
        return np.resize(typical.cpu().numpy().astype(float), len(data.reward))

    def bonus(self, states: Tensor, actions: Tensor, step: Prediction) -> Tensor:
        return (
            torch.zeros_like(step.reward)
            if step.doubt is None
            else (step.doubt - self.floor).relu()
        )
