"""Curiosity about where the ensemble's members disagree (Pathak et al., 2019)."""

import numpy as np
from torch import Tensor

from worldmodel.core.features import spread
from worldmodel.core.protocols import Model, Prediction, Task
from worldmodel.core.replay import Replay
from worldmodel.core.transitions import Transitions
from worldmodel.curiosity.remoteness import Remoteness
from worldmodel.curiosity.seeker import PROBES, Seeker
from worldmodel.curiosity.tour import Tour
from worldmodel.models.neural import NeuralModel
from worldmodel.planners.agent import MakePlanner
from worldmodel.planners.imagination import MOST_LISTED_ACTIONS

PATIENCE = 500
"""For this many steps, doubt alone leads the search for a reward."""
MOSTLY_NOISE = 0.5
"""A column with a larger error is nowhere to be steered to."""


class Disagreement(Seeker):
    """The model's doubt leaves out what it has found to be noise, so noise holds no appeal.

    On a grid whose frames keep coming back, a `Tour` leads instead.
    """

    persists = (*Seeker.persists, "floor", "tour")

    def __init__(self, task: Task, model: Model, make_planner: MakePlanner) -> None:
        super().__init__(task, model, make_planner)
        self.floor, frame = 0.0, task.states.frame
        self._remoteness: Remoteness | None = None
        countable = frame and frame.bits and task.states.whole.all()
        self.tour = Tour(task) if countable and task.actions.count <= MOST_LISTED_ACTIONS else None

    def study(self, data: Transitions[np.ndarray]) -> None:
        if self.tour:
            self.tour.study(data)
        if not (self.tour and self.tour.leads):
            super().study(data)

    def steer(self, replay: Replay, state: np.ndarray, mask: np.ndarray) -> np.ndarray | None:
        if self.tour and self.tour.leads:
            return self.tour.steer(replay, state, mask)
        return super().steer(replay, state, mask)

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
        self._remoteness = self._survey(data)
        typical = (self._doubt(states, actions) - self.floor).relu()
        return np.resize(typical.cpu().numpy().astype(float), size)

    def _survey(self, data: Transitions[np.ndarray]) -> Remoteness | None:
        """Until some reward points the way, it could be anywhere, however sure the dynamics."""
        lost = self.aimless and len(data.reward) >= PATIENCE
        if not (lost and isinstance(self.model, NeuralModel)):
            return None
        history = self.task.history
        errors = self.model.column_errors[: history.observations.numbers]
        columns = np.flatnonzero(errors < MOSTLY_NOISE)
        seen = history.latest(data.next_state)
        return Remoteness(self.task, seen, columns) if len(columns) else None

    def _doubt(self, states: np.ndarray, actions: np.ndarray) -> Tensor:
        step = self.model.step(self.task.tensor(states), self.task.tensor(actions), self.generator)
        assert step.doubt is not None  # only the neural model is paired with this curiosity
        return step.doubt

    def bonus(self, states: Tensor, actions: Tensor, step: Prediction) -> Tensor:
        assert step.doubt is not None
        bonus = (step.doubt - self.floor).relu()
        return bonus + self._remoteness(step.observation) if self._remoteness else bonus
