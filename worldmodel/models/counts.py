"""A model that counts what followed each state and action."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from worldmodel.core.grids import Cells, Choices
from worldmodel.core.protocols import Prediction, Task
from worldmodel.core.transitions import Transitions
from worldmodel.mdp import MDP


class Links(NamedTuple):
    """Each different outcome that was seen. A pair is `cell × choices + choice`."""

    pair: np.ndarray
    target: np.ndarray
    ended: np.ndarray
    count: np.ndarray
    reward: np.ndarray
    """The mean."""


class CountModel:
    """Holds one link for each outcome seen, so memory never grows with states squared.

    What was never tried is taken to be as bad as the worst step seen, and to lead nowhere.
    """

    persists = ("cells", "_table", "_allowed", "counted")

    def __init__(self, task: Task) -> None:
        self.task, self.cells, self.choices = task, Cells(task.states), Choices(task.actions)
        self._forget()

    def _forget(self) -> None:
        self._table = np.zeros((64, len(Links._fields)))
        self._allowed = np.ones((64, len(self.choices)), bool)
        self._rows: dict[tuple[float, ...], int] = {}
        self._by_pair: csr_array | None = None
        self.counted = 0

    def _index(self) -> dict[tuple[float, ...], int]:
        if self.counted and not self._rows:  # just restored
            used = self._table[self._table[:, 3] > 0, :3]
            self._rows = {tuple(key): row for row, key in enumerate(used.tolist())}
        return self._rows

    def meet(self, states: np.ndarray) -> np.ndarray:
        """The cell of each state, which is added if it is new."""
        cells, self._by_pair = self.cells.add(states), None
        if len(self.cells) > len(self._allowed):
            spare = np.ones((len(self.cells), len(self.choices)), bool)
            self._allowed = np.concatenate([self._allowed, spare])
        return cells

    def count(self, data: Transitions[np.ndarray]) -> None:
        """Add the transitions that follow those already counted."""
        rows = self._index()
        sources, targets = self.meet(data.state), self.meet(data.next_state)
        pairs = sources * len(self.choices) + self.choices.index(data.action)
        keys = zip(pairs.tolist(), targets.tolist(), data.terminated.tolist(), strict=True)
        for key, reward in zip(keys, data.reward.tolist(), strict=True):
            row = rows.setdefault(key, len(rows))
            if row == len(self._table):
                self._table = np.concatenate([self._table, np.zeros_like(self._table)])
            count, mean = self._table[row, 3:].tolist()
            self._table[row] = *key, count + 1, mean + (reward - mean) / (count + 1)
        if data.mask.shape[1]:
            going = ~data.terminated
            self._allowed[targets[going]], self._allowed[sources] = data.next_mask[going], data.mask
        self.counted += len(data.reward)

    def fit(self, data: Transitions[np.ndarray]) -> float:
        if self.cells.dimensions:  # more data pays for a finer grid
            self.cells.span(np.concatenate([data.state, data.next_state]), len(data.reward) / 4)
            self._forget()
        self.count(data.map(lambda column: column[self.counted :]))
        # The chance of missing each transition's outcome, had it been left out of the counts.
        links = self.links
        others = self.tries.ravel()[links.pair] - 1
        return float(np.average(1 - (links.count - 1) / np.maximum(others, 1), weights=links.count))

    @property
    def links(self) -> Links:
        pair, target, ended, count, reward = self._table[: len(self._index())].T
        return Links(pair.astype(np.int64), target.astype(np.int64), ended > 0, count, reward)

    @property
    def allowed(self) -> np.ndarray:
        return self._allowed[: len(self.cells)]

    def total(self, links: Links, values: np.ndarray | float) -> np.ndarray:
        """(cells, choices): the sum of a value over the transitions seen from each pair."""
        sums = np.bincount(links.pair, links.count * values, self.allowed.size)
        return sums.reshape(self.allowed.shape)

    @property
    def tries(self) -> np.ndarray:
        return self.total(self.links, 1.0)

    def to_mdp(self, gamma: float) -> MDP:
        """The estimated MDP, over `cells` and `choices`."""
        links, tries = self.links, self.tries
        worst, going = links.reward.min(), ~links.ended
        rewards = np.where(
            tries > 0, self.total(links, links.reward) / tries.clip(1), min(worst, 0)
        )
        stuck = np.flatnonzero((tries == 0) & (worst < 0))
        rows = np.concatenate([links.pair[going], stuck])
        targets = np.concatenate([links.target[going], stuck // len(self.choices)])
        chances = np.concatenate([links.count[going], np.ones(len(stuck))]) / tries.ravel()[
            rows
        ].clip(1)
        P = csr_array((chances, (rows, targets)), shape=(tries.size, len(self.cells)))
        return MDP(P, rewards, gamma, self.allowed)

    def step(self, states: Tensor, actions: Tensor, generator: torch.Generator) -> Prediction:
        links, here = self.links, states.cpu().numpy()
        if self._by_pair is None:
            entries = links.count, (links.pair, np.arange(len(links.pair)))
            self._by_pair = csr_array(entries, shape=(self.allowed.size, len(links.pair)))
            self._passed = np.append(0, self._by_pair.data.cumsum())
            self._centers = self.cells.centers
        cells = self.cells.find(here)
        pairs = cells.clip(0) * len(self.choices) + self.choices.index(actions.cpu().numpy())
        low, high = (self._passed[self._by_pair.indptr[pairs + end]] for end in (0, 1))
        luck = torch.rand(len(here), generator=generator, device=generator.device).cpu().numpy()
        drawn = np.searchsorted(self._passed[:-1], low + luck * (high - low), "right") - 1
        link, known, worst = (
            self._by_pair.indices[drawn],
            (cells >= 0) & (high > low),
            links.reward.min(),
        )
        following = np.where(known[:, None], self._centers[links.target[link]], here)
        masks = self.allowed[np.where(known, links.target[link], cells)]
        tensor = self.task.tensor
        return Prediction(
            tensor(self.task.history.latest(following)),
            tensor(np.where(known, links.reward[link], min(worst, 0))),
            tensor(np.where(known, links.ended[link], worst >= 0)),
            None if masks.all() else tensor(masks),
        )
