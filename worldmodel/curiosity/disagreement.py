"""Curiosity about where the ensemble's members disagree (Pathak et al., 2019)."""

import numpy as np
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
        rng, size = self.task.rng("disagreement"), len(data.reward)
        states, actions = data.state[rng.choice(size, PROBES)], rng.choice(data.action, PROBES)
        # Doubt that is left where there is data comes from noise that was fitted by chance.
        self.floor = 2 * self._doubt(states, actions).quantile(0.98).item()
        # There is little doubt on the data itself, so the scale is taken just beside it.
        if self.task.states.frame:
            states = np.where(rng.random(states.shape[1]) < 0.5, states, states[::-1])
        else:
            scale = spread(data.state)[: self.task.states.numbers] / 2
            states[:, : len(scale)] += rng.normal(0, scale, (PROBES, len(scale)))
        typical = (self._doubt(states, actions) - self.floor).relu()
        return np.resize(typical.cpu().numpy().astype(float), size)

    def _doubt(self, states: np.ndarray, actions: np.ndarray) -> Tensor:
        step = self.model.step(self.task.tensor(states), self.task.tensor(actions), self.generator)
        assert step.doubt is not None  # only the neural model is paired with this curiosity
        return step.doubt

    def bonus(self, states: Tensor, actions: Tensor, step: Prediction) -> Tensor:
        assert step.doubt is not None
        return (step.doubt - self.floor).relu()
