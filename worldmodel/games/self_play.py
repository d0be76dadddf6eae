"""Self-play, in the shape of a trainer, so that the one loop drives it."""

import math
from typing import Any, NamedTuple

import numpy as np

from worldmodel.games.learner import Examples, Learner
from worldmodel.games.rules import Rules, signs
from worldmodel.games.world import GameWorld
from worldmodel.search import Found, search

SIMULATIONS = 16
REUSE = 5
"""How often the network is shown each searched position, on average."""
RECORDED_REUSE = 20
TRACE = 0.8
"""The λ with which a value's target passes from the search's own opinion to the game's result."""
WINDOW_BYTES = 48e6


class _Ply(NamedTuple):
    """One move at each table that was still playing."""

    tables: np.ndarray
    positions: np.ndarray
    allowed: np.ndarray
    found: Found


class SelfPlay:
    """A step is a move. A round is a game at every table, and then learning from recent moves.

    Attributes:
        logged: how many recorded games were learned from first.
    """

    persists = ("learner", "steps", "steps_learned", "logged", "_window", "_rng")
    model_error = math.nan
    """The rules are given, so no model is learned."""

    def __init__(self, rules: Rules, seed: int, effort: float, budget: int) -> None:
        self.rules, self.spaces, self.learner = rules, rules.spaces, Learner(rules, seed)
        self._simulations, self._budget = max(2, round(effort * SIMULATIONS)), budget
        self.steps = self.steps_learned = self.logged = 0
        self.in_episode, self._rng = False, np.random.default_rng([seed, 2])
        moves = np.zeros((0, rules.actions))
        self._window = [*Examples.of(np.zeros((0, rules.width)), moves > 0, moves, np.zeros(0))]
        self._plies: list[_Ply] = []

    def study(self, examples: Examples, games: int) -> None:
        """Learn to predict the moves and results of recorded games."""
        self.learner.learn(examples, RECORDED_REUSE * len(examples.values))
        self.logged = games

    def ask(self, states: np.ndarray, info: Any = None) -> np.ndarray:
        """A move for each state, as far as the budget goes."""
        if not self.in_episode:
            self._world = GameWorld(self.learner.network, self._rng)
            self._tables, self._results = np.arange(len(states)), np.full(len(states), np.nan)
        states = states[: self._budget - self.steps]
        found = search(self._world, states, self._simulations, self._rng)
        seen = self.rules.positions(states), self.rules.allowed(states)
        self._plies.append(_Ply(self._tables[: len(states)], *seen, found))
        return found.actions

    def tell(self, states: np.ndarray, results: np.ndarray, over: bool, *rest: Any) -> None:
        tables = self._plies[-1].tables
        self._results[tables], self._tables = results, tables[np.isnan(results)]
        self.steps += len(results)
        self.in_episode = not over and self.steps < self._budget

    def round_is_over(self, budget: int | None = None) -> bool:
        return bool(self._plies) and not self.in_episode

    def improve(self) -> None:
        new = self.steps - self.steps_learned
        examples = Examples.join([Examples(*self._window), *self._examples()])
        # Old moves come from a weaker player, so only the later part of them is kept.
        room = int(WINDOW_BYTES / sum(column[:1].nbytes for column in examples))
        kept = max(new, min(self.steps // 2, room))
        self._window = [column[-kept:] for column in examples]
        self.learner.learn(Examples(*self._window), REUSE * new)
        self.steps_learned, self._plies = self.steps, []

    def _examples(self) -> list[Examples]:
        """From the last ply to the first. A game that was cut short ends on the search's value."""
        returns, examples = self._results.copy(), []
        for tables, positions, allowed, found in reversed(self._plies):
            sign, later = signs(positions), returns[tables]
            values = found.values + TRACE * np.nan_to_num(sign * later - found.values)
            returns[tables] = sign * values
            examples.append(Examples.of(positions, allowed, found.policies, values))
        return examples
