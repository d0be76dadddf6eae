"""Gumbel search (Danihelka et al., 2022), which improves a policy even with few simulations."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from worldmodel.search.selection import choose_leaves, conclude
from worldmodel.search.trees import EDGE, NODE, NONE, add_edges, add_outcomes, back_up
from worldmodel.search.world import World


class Found(NamedTuple):
    """What the search made of each root."""

    actions: np.ndarray
    policies: np.ndarray
    """(B, actions): better than the policy that guided the search, and so a target for it."""
    values: np.ndarray
    """Those of the better policies."""
    simulations: int
    """How many were run, in all trees together."""


def search(
    world: World, roots: np.ndarray, simulations: int, rng: np.random.Generator | None = None
) -> Found:
    """Grow a tree from each of the states `roots`, with at most `simulations` in each.

    With `rng` the actions are samples, which explore. Without it they are the best that was found.
    """
    forest = _Forest(world, roots, simulations)
    shape = len(roots), forest.actions
    gumbel = np.zeros(shape) if rng is None else rng.gumbel(size=shape)
    tops = forest.nodes[: len(roots)]
    most = min(simulations, forest.actions, math.ceil(1.5 * math.sqrt(simulations)))
    widths = _halvings(most, simulations)[:, (tops["stop"] - tops["start"]).clip(max=most)]
    scale = world.least_spread, world.win
    for wave, width in enumerate(np.ascontiguousarray(widths[widths.any(1)])):
        leaves = choose_leaves(forest.nodes, forest.edges, gumbel, width, wave, world.draws, *scale)
        forest.expand(leaves[~forest.edges["proven"][leaves]])
        back_up(forest.nodes, forest.edges, leaves, not world.draws, world.win)
    return Found(*conclude(forest.nodes, forest.edges, gumbel, *scale), int(widths.sum()))


@lru_cache(maxsize=32)
def _halvings(most: int, simulations: int) -> np.ndarray:
    """(waves, most + 1): how many actions each wave tries, for each number that a root starts with.

    Each phase gets an equal share of the simulations, and keeps the better half of its actions.
    """
    table = np.zeros((simulations, most + 1), np.int64)
    table[0, 1] = 1  # with no choice to make, one look gives the value
    for start in range(2, most + 1):
        width, left, wave = start, simulations, 0
        for phases in range(math.ceil(math.log2(start)), 0, -1):
            waves = max(left // (phases * width), int(left >= width))
            table[wave : wave + waves, start] = width
            width, left, wave = math.ceil(width / 2), left - waves * width, wave + waves
    return table[table.any(1)]


class _Forest:
    """The trees, with the state of each node."""

    def __init__(self, world: World, roots: np.ndarray, simulations: int) -> None:
        logits, values = world.judge(roots)
        self.world, self.actions, self._draws = world, logits.shape[1], max(world.draws, 1)
        room = len(roots) * (1 + simulations * self._draws)
        self.nodes, self.edges = np.zeros(room, NODE), np.zeros(0, EDGE)
        self._states = np.empty((room, *roots.shape[1:]), roots.dtype)
        self._states[: len(roots)], self.nodes["parent"][: len(roots)] = roots, NONE
        self.nodes["root"][: len(roots)] = np.arange(len(roots))
        self._node_count, self._edge_count = len(roots), 0
        self._firsts: dict[tuple[int, int], int] = {}
        self._open(np.arange(len(roots)), logits, values)

    def expand(self, leaves: np.ndarray) -> None:
        """Draw outcomes for the edges `leaves`, and judge those that are new."""
        if not len(leaves):
            return
        sources, size = leaves.repeat(self._draws), self._node_count
        owners, actions = self.edges["owner"][sources], self.edges["action"][sources]
        states, *outcomes = self.world.step(self._states[owners], actions)
        new = add_outcomes(self.nodes, self.edges, size, sources, *outcomes)
        self._node_count += len(new)
        self._states[size : self._node_count] = states[new]
        going = size + np.flatnonzero(~self.nodes["proven"][size : self._node_count])
        if len(going):
            logits, values = self.world.judge(self._states[going])
            self._open(going, logits, self._recall(going, values) if self.world.recurs else values)

    def _recall(self, new: np.ndarray, values: np.ndarray) -> np.ndarray:
        """A state that its tree has met before starts from the best-searched value that it has.

        Depth grows only as the logarithm of simulations, and this lets a tree see beyond it.
        """
        nodes = self.nodes
        names = zip(nodes["root"][new].tolist(), nodes["key"][new].tolist(), strict=True)
        nodes["twin"][new] = firsts = [*map(self._firsts.setdefault, names, new.tolist())]
        nodes["expert"][new] = new
        experts = nodes["expert"][firsts]
        return np.where(nodes["visits"][experts] > 0, nodes["value"][experts], values)

    def _open(self, owners: np.ndarray, logits: np.ndarray, values: np.ndarray) -> None:
        needed = self._edge_count + np.count_nonzero(logits != -np.inf)
        if needed > len(self.edges):
            grown = np.zeros(4 * needed, EDGE)
            grown.view(np.uint8)[: self.edges.nbytes] = self.edges.view(np.uint8)
            self.edges = grown
        judged = logits.astype(np.float32, order="C"), values.astype(float)
        self._edge_count = add_edges(self.nodes, self.edges, self._edge_count, owners, *judged)
