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
from worldmodel.models import chances


class Links(NamedTuple):
    """Each different outcome that was seen. A pair is `cell × choices + choice`."""

    pair: np.ndarray
    target: np.ndarray
    ended: np.ndarray
    times: np.ndarray
    reward: np.ndarray
    """The mean."""
    variance: np.ndarray


class Belief(NamedTuple):
    links: Links
    chance: np.ndarray
    """Of each link, given that its pair does nothing new."""
    tries: np.ndarray
    """(cells, choices)"""
    novelty: np.ndarray
    """(cells, choices): the chance of an outcome never seen."""


class CountModel:
    """Holds one link for each outcome seen, so memory never grows with states squared.

    What was never seen is taken to be as bad as the worst step seen, and to lead nowhere.
    """

    persists = ("cells", "_table", "_allowed", "counted", "prior")

    def __init__(self, task: Task) -> None:
        self.task, self.cells, self.choices = task, Cells(task.states), Choices(task.actions)
        self.prior = chances.fit_prior(np.ones(1), np.ones(1))
        self._forget()

    def _forget(self) -> None:
        self._table = np.zeros((64, len(Links._fields)))
        self._allowed = np.ones((64, len(self.choices)), bool)
        self._rows: dict[tuple[float, ...], int] = {}
        self._by_pair: np.ndarray | None = None
        self._belief: Belief | None = None
        self.counted = 0

    def _index(self) -> dict[tuple[float, ...], int]:
        if self.counted and not self._rows:  # just restored
            used = self._table[self._table[:, 3] > 0, :3]
            self._rows = {tuple(key): row for row, key in enumerate(used.tolist())}
        return self._rows

    def meet(self, states: np.ndarray) -> np.ndarray:
        """The cell of each state, which is added if it is new."""
        before, cells = len(self.cells), self.cells.add(states)
        if len(self.cells) > before:
            self._by_pair = self._belief = None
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
            count, mean, variance = self._table[row, 3:].tolist()
            shift = (reward - mean) / (count + 1)
            variance = count * (variance / (count + 1) + shift**2)
            self._table[row] = *key, count + 1, mean + shift, variance
        if data.mask.shape[1]:
            going = ~data.terminated
            self._allowed[targets[going]], self._allowed[sources] = data.next_mask[going], data.mask
        self.counted += len(data.reward)
        self._by_pair = self._belief = None

    def fit(self, data: Transitions[np.ndarray]) -> float:
        if self.cells.dimensions:  # more data pays for a finer grid
            self.cells.refine(data)
            self._forget()
        self.count(data.map(lambda column: column[self.counted :]))
        # The chance of missing each transition's outcome, had it been left out of the counts.
        links = self.links
        others = self.total(links, links.times).flat[links.pair] - 1
        self.prior = chances.fit_prior(links.times, others + 1)
        return float(np.average(1 - (links.times - 1) / np.maximum(others, 1), weights=links.times))

    @property
    def links(self) -> Links:
        pair, target, ended, *statistics = self._table[: len(self._index())].T
        return Links(pair.astype(np.int64), target.astype(np.int64), ended > 0, *statistics)

    @property
    def allowed(self) -> np.ndarray:
        return self._allowed[: len(self.cells)]

    def total(self, links: Links, values: np.ndarray) -> np.ndarray:
        """(cells, choices): the sum of a value over the links of each pair."""
        return np.bincount(links.pair, values, self.allowed.size).reshape(self.allowed.shape)

    def belief(self) -> Belief:
        if self._belief is None:
            links = self.links
            tries = self.total(links, links.times)
            chance = chances.estimate(self.prior, links.times, tries.flat[links.pair])
            novelty = np.where(tries > 0, chances.chance_of_novelty(self.prior, tries), 1.0)
            chance /= self.total(links, chance).flat[links.pair]
            self._belief = Belief(links, chance, tries, novelty)
        return self._belief

    def matrix(
        self, links: Links, chance: np.ndarray, staying: np.ndarray | None = None
    ) -> csr_array:
        """P, from a chance for each link, and a chance for each pair of `staying` where it is."""
        going, choices = ~links.ended, len(self.choices)
        pairs, targets, chance = links.pair[going], links.target[going], chance[going]
        if staying is not None:
            stuck = np.flatnonzero(staying > 1e-6)
            pairs, targets = np.append(pairs, stuck), np.append(targets, stuck // choices)
            chance = np.append(chance, staying.flat[stuck])
        return csr_array((chance, (pairs, targets)), (self.allowed.size, len(self.cells)))

    def to_mdp(self, gamma: float) -> MDP:
        """The estimated MDP, over `cells` and `choices`."""
        links, chance, _, novelty = self.belief()
        chance, worst = chance * (1 - novelty.flat[links.pair]), min(links.reward.min(), 0)
        rewards = self.total(links, chance * links.reward) + novelty * worst
        return MDP(
            self.matrix(links, chance, novelty if worst else None), rewards, gamma, self.allowed
        )

    def step(self, states: Tensor, actions: Tensor, generator: torch.Generator) -> Prediction:
        links, chance, tries, novelty = self.belief()
        if self._by_pair is None:
            # Each pair owns the stretch from its number to the next, shared out among its links.
            self._by_pair = np.argsort(links.pair, kind="stable")
            pairs, chance = links.pair[self._by_pair], chance[self._by_pair]
            self._starts = pairs + (chance.cumsum() - chance) - np.cumsum(tries > 0)[pairs] + 1
            self._centers = self.cells.centers
        here, worst = states.cpu().numpy(), min(links.reward.min(), 0)
        cells = self.cells.find(here)
        pairs = cells.clip(0) * len(self.choices) + self.choices.index(actions.cpu().numpy())
        luck = torch.rand(2, len(here), generator=generator, device=generator.device).cpu().numpy()
        known = (cells >= 0) & (luck[0] >= novelty.flat[pairs])
        link = self._by_pair[
            np.searchsorted(self._starts, pairs + luck[1].clip(1e-6, 1 - 1e-6)) - 1
        ]
        following = np.where(known[:, None], self._centers[links.target[link]], here)
        masks, tensor = self.allowed[np.where(known, links.target[link], cells)], self.task.tensor
        return Prediction(
            tensor(self.task.history.latest(following)),
            tensor(np.where(known, links.reward[link], worst)),
            tensor(np.where(known, links.ended[link], worst == 0)),
            None if masks.all() else tensor(masks),
        )
