"""Q-learning with a table that grows as states are met."""

import numpy as np
import torch
from torch import Tensor

from worldmodel.core.grids import Cells, Choices
from worldmodel.core.protocols import Task
from worldmodel.core.transitions import Transitions


def best_choice(q: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    return np.where(allowed, q, -np.inf).argmax(-1)


class QTable:
    persists = ("cells", "q", "visits", "rng")

    def __init__(self, task: Task) -> None:
        self.task, self.rng = task, task.rng("q table")
        self.cells, self.choices = Cells(task.states), Choices(task.actions)
        self.q, self.visits = np.zeros((2, 1, len(self.choices)))

    def rows(self, states: np.ndarray) -> np.ndarray:
        """Add any new states. The last row stays blank, and stands for those never met."""
        rows = self.cells.add(states)
        if len(self.cells) >= len(self.q):
            more = (0, 2 * len(self.cells) - len(self.q) + 1), (0, 0)
            self.q, self.visits = np.pad(self.q, more), np.pad(self.visits, more)
        return rows

    def calibrate(self, data: Transitions[np.ndarray]) -> None:
        """Lay a finer grid over continuous states. New cells inherit the values of the old."""
        if self.cells.dimensions:
            old, q = self.cells.copy(), self.q
            self.cells.refine(data)
            self.q, self.visits = np.zeros((2, 1, len(self.choices)))
            self.rows(data.state)
            self.q[: len(self.cells)] = q[old.find(self.cells.centers)]

    def choose(self, states: np.ndarray, allowed: np.ndarray, noise: float) -> np.ndarray:
        q = self.q[self.cells.find(states)]
        if noise:
            luck = self.rng.random((len(q), 1 + q.shape[1]))
            best = q == np.where(allowed, q, -np.inf).max(1, keepdims=True)
            q = luck[:, 1:] * (best | (luck[:, :1] < noise))
        return self.choices.vectors[best_choice(q, allowed)]

    def _allowed(self, masks: Tensor | None) -> np.ndarray:
        return np.array(True) if masks is None else masks.cpu().numpy()

    def act(self, states: Tensor, masks: Tensor | None, noise: float) -> Tensor:
        return self.task.tensor(self.choose(states.cpu().numpy(), self._allowed(masks), noise))

    def value(self, states: Tensor, masks: Tensor | None) -> Tensor:
        q = self.q[self.cells.find(states.cpu().numpy())]
        return self.task.tensor(np.where(self._allowed(masks), q, -np.inf).max(1))

    @torch.no_grad()
    def descend(self, states: Tensor, actions: Tensor, returns: Tensor, pace: float) -> None:
        pairs = self.rows(states.cpu().numpy()) * len(self.choices)
        pairs += self.choices.index(actions.cpu().numpy())
        pairs, which, counts = np.unique(pairs, return_inverse=True, return_counts=True)
        means = np.bincount(which, returns.cpu().numpy()) / counts
        # A mean of few samples moves the value less.
        rate = 1 - (1 - 0.5 * pace**2) ** np.sqrt(counts)
        self.q.flat[pairs] += rate * (means - self.q.flat[pairs])
