"""Many games at once, as the environment that self-play steps."""

from typing import Any

import gymnasium as gym
import numpy as np

from worldmodel.games.rules import Rules, State, batch

MOST_TABLES, FEWEST_TABLES, ROUND_MOVES = 128, 16, 12_000
"""There are as many tables as could play ROUND_MOVES between them, within those bounds."""
OPENING_SHARE = 0.15
"""The mean number of random moves that open a game, as a share of the longest game. Without them
the agent would only meet positions that it steers for, and never one in which the underdog leads.
"""


class Tables(gym.Env):
    """An observation is the states of the games still going, and an action is a move in each.

    A step's reward is the result for the first player of each game, or NaN if it goes on. Games
    that get no move are given up.
    """

    def __init__(self, rules: Rules) -> None:
        self.rules, self._states = rules, batch([])
        self.count = int(np.clip(ROUND_MOVES // rules.longest, FEWEST_TABLES, MOST_TABLES))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self._states = batch(self._opening() for _ in range(self.count))
        return self._states, {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, Any, bool, bool, dict]:
        states, results = self._states[: len(action)], np.full(len(action), np.nan)
        for table, (state, move) in enumerate(zip(states, action.tolist(), strict=True)):
            self.rules.play(state, move, self.np_random)
            if state.is_terminal():
                results[table] = self.rules.result(state)
        self._states = states[np.isnan(results)]
        return self._states, results, not len(self._states), False, {}

    def _opening(self) -> State:
        rng = self.np_random
        state = self.rules.start(rng)
        for _ in range(round(rng.exponential(OPENING_SHARE * min(self.rules.longest, 60)))):
            after, legal = state.clone(), state.legal_actions()
            self.rules.play(after, legal[rng.integers(len(legal))], rng)
            if after.is_terminal():
                break
            state = after
        return state
