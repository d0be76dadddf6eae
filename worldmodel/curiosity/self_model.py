"""Curiosity through a model of the world model's own loss (Haber et al., 2018)."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from worldmodel.core.networks import MLP, Adam
from worldmodel.core.protocols import Prediction, Task
from worldmodel.core.replay import Replay
from worldmodel.core.sampling import gumbel_like
from worldmodel.core.transitions import Transitions
from worldmodel.curiosity.seeker import Seeker
from worldmodel.models.neural import NeuralModel
from worldmodel.models.pixels import PixelModel
from worldmodel.planners.agent import MakePlanner

BINS = 8
AHEAD = 4
"""The loss is averaged over this many steps."""
SAMPLED_SHARE = 0.1
"""These steps are sampled straight from the self-model. The rest follow its plan."""
CANDIDATES = 16


def losses_ahead(losses: np.ndarray, first: np.ndarray) -> np.ndarray:
    """The mean of each step's loss and those just after it in the same episode."""
    rows = np.minimum(np.arange(len(losses))[:, None] + np.arange(AHEAD), len(losses) - 1)
    episodes = first.cumsum()
    return np.average(losses[rows], axis=1, weights=episodes[rows] == episodes[:, None])


class SelfModel(Seeker):
    """Predicts a distribution over bins of the loss, which are equally full on the data."""

    persists = (*Seeker.persists, "network", "adam", "levels")
    model: NeuralModel | PixelModel

    def __init__(
        self, task: Task, model: NeuralModel | PixelModel, make_planner: MakePlanner
    ) -> None:
        super().__init__(task, model, make_planner)
        self.network = MLP([model.input_size, 64, 64, BINS], self.generator, smooth=True)
        self.adam = Adam(self.network.weights)
        self.levels = torch.zeros(BINS, device=task.device)

    def prepare(self, data: Transitions[np.ndarray]) -> np.ndarray:
        tensor = self.task.tensor
        losses = losses_ahead(self.model.losses(data), data.first)
        edges = np.quantile(losses, np.linspace(0, 1, 2 * BINS + 1))
        bins, self.levels = tensor(np.digitize(losses, edges[2:-1:2])), tensor(edges[1::2]).float()
        inputs = self.model.inputs(tensor(data.state), tensor(data.action))
        for pace in np.linspace(1, 0, round(200 * self.task.effort) + 2)[:-1].tolist():
            rows = tensor(self.rng.integers(len(losses), size=128))
            loss = cross_entropy(self.network(inputs[rows]), bins[rows])
            self.adam.descend(loss, 0.005 * pace, prior=1 / len(losses))
        return self._expect(inputs).cpu().numpy().astype(float)

    @torch.no_grad()
    def _expect(self, inputs: Tensor) -> Tensor:
        return self.network(inputs).softmax(1) @ self.levels

    def predict(self, states: Tensor, actions: Tensor) -> Tensor:
        """(B,): the loss to expect over the next few steps."""
        return self._expect(self.model.inputs(states, actions))

    def bonus(self, states: Tensor, actions: Tensor, step: Prediction) -> Tensor:
        return self.predict(states, actions)

    def steer(self, replay: Replay, state: np.ndarray, mask: np.ndarray) -> np.ndarray | None:
        if len(replay) >= self.until or self.rng.random() >= SAMPLED_SHARE:
            return super().steer(replay, state, mask)
        actions = np.array([self.task.actions.sample(self.rng, mask) for _ in range(CANDIDATES)])
        states = np.broadcast_to(state, (CANDIDATES, len(state)))
        losses = self.predict(self.task.tensor(states), self.task.tensor(actions))
        logits = 2 * losses / (losses.std() + 1e-12)
        return actions[int((logits + gumbel_like(logits, self.generator)).argmax())]
