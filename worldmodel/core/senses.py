"""How a learner takes in states: its features, and a network that suits them."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from worldmodel.core.convolutions import ConvNet
from worldmodel.core.features import Features
from worldmodel.core.networks import MLP
from worldmodel.core.planes import SURVEYED, Planes
from worldmodel.core.protocols import Task
from worldmodel.core.sampling import survey

LOUDNESS = 3.0
TRAIL = 0.2
"""The trail starts out quiet: many games do not need it, and learn faster without."""


class Numbers(Features):
    """For states that are plain vectors."""

    def network(
        self, sizes: Sequence[int], generator: torch.Generator, members: int = 0, joined: int = 0
    ) -> MLP:
        """Layers of `sizes` that read these features, with `joined` more inputs after them."""
        return MLP([self.layout.features + joined, *sizes], generator, members)


class Sight:
    """For states with frames: the latest, a fading trail of the earlier ones, and the rest.

    The trail shows motion at the cost of one frame, however many are remembered. Each plane is
    centred and given the same energy, so that a wall of bricks does not drown out one ball.
    """

    persists = ("planes", "beside", "gain", "offset")

    def __init__(self, task: Task) -> None:
        layout, depth = task.history.observations, task.history.depth
        self.planes, self._columns = Planes(layout, task.device, depth + 1), layout.beside_frame
        self.beside = Features(layout.only(self._columns), task.device)
        self._tail = task.history.tail
        self._past = Features.within_bounds(task.history.byte_actions, task.device)
        past_actions = self._tail // task.actions.width
        self.context_size = self.beside.layout.features + past_actions * self._past.layout.features
        fading = 0.6 ** np.arange(depth)
        blend = [[1, *0 * fading], [0, *fading / fading.sum()]] if depth else [[1]]
        self._blend = task.tensor(np.array(blend, np.float32))
        self.other_columns, self._tensor = task.tensor(self._columns), task.tensor
        self.gain, self.offset = self._blend.new_ones(1), self._blend.new_zeros(1)

    def fit(self, states: np.ndarray) -> None:
        self.planes.fit(states)
        sample = survey(states, SURVEYED)
        if self.beside.layout.numbers:
            self.beside.fit(sample[:, self._columns].astype(float))
        cells = self._cells(self._tensor(sample))
        gain = LOUDNESS / cells.var(0, correction=0).sum(0).clamp(min=0.5).sqrt()
        gain[1:] *= TRAIL
        self.gain = gain.expand_as(cells[0]).flatten()
        self.offset = -cells.mean(0).flatten() * self.gain

    def others(self, states: Tensor) -> Tensor:
        """What the latest observation holds beside its frame."""
        return states[:, self.other_columns].double()

    def context(self, states: Tensor) -> Tensor:
        """(B, context_size): the features of those others, and of any remembered actions."""
        beside = self.beside(self.others(states))
        if not self._tail:
            return beside
        actions = states[:, -self._tail :].reshape(-1, self._past.layout.width).double()
        return torch.cat([beside, self._past(actions).view(len(states), -1)], 1)

    def _cells(self, states: Tensor) -> Tensor:
        """(B, cells, the latest frame and the trail, size)"""
        planes = self.planes(states)
        blended = (self._blend @ planes.flatten(2)).unflatten(2, (-1, self.planes.size))
        return blended.transpose(1, 2)

    def __call__(self, states: Tensor) -> Tensor:
        cells = torch.addcmul(self.offset, self._cells(states).flatten(1), self.gain)
        return torch.cat([cells, self.context(states)], 1) if self.context_size else cells

    def network(
        self, sizes: Sequence[int], generator: torch.Generator, members: int = 0, joined: int = 0
    ) -> MLP:
        shape = self.planes.rows, self.planes.columns, self.planes.size * len(self._blend)
        return ConvNet(shape, [self.context_size + joined, *sizes], generator, members)


def senses(task: Task) -> Numbers | Sight:
    return Sight(task) if task.states.frame else Numbers(task.states, task.device)
