"""The rules and a network, as a world to search in."""

import numpy as np
import torch

from worldmodel.games.network import BoardNetwork
from worldmodel.games.rules import batch
from worldmodel.search import Judgement, Steps

REMEMBERED_NUMBERS = 2**23
CHUNK = 128
"""Positions that go through the network at once. More would fall out of the CPU's cache."""


class GameWorld:
    """It remembers what the network said of each position, so make a new one after learning."""

    least_spread, win, recurs = 0.5, 1.0, False

    def __init__(self, network: BoardNetwork, rng: np.random.Generator) -> None:
        self.network, self.rules, self.rng = network, network.rules, rng
        self.draws = int(self.rules.has_chance)
        self._rows: dict[int, int] = {}
        self._opinions = np.empty((0, self.rules.actions + 1), np.float32)

    def step(self, states: np.ndarray, actions: np.ndarray) -> Steps:
        moves = zip(states, actions.tolist(), strict=True)
        after, keys = batch([state.child(move) for state, move in moves]), np.zeros_like(actions)
        if self.draws:
            keys = np.array([hash(self.rules.roll(state, self.rng)) for state in after])
        movers = np.array([state.current_player() for state in states])
        players = np.array([state.current_player() for state in after])
        rewards, discounts = np.zeros(len(after)), np.where(players == movers, 1.0, -1.0)
        for row in np.flatnonzero(players < 0).tolist():  # nobody is to move in a finished game
            rewards[row], discounts[row] = self.rules.result(after[row]), 0
        return Steps(after, rewards * (1 - 2 * movers), discounts, keys.astype(np.int64))

    def judge(self, states: np.ndarray) -> Judgement:
        rows = self._recall(self.rules.positions(states))
        opinions = self._opinions[rows]
        logits = np.where(self.rules.allowed(states), opinions[:, :-1], -np.inf)
        return Judgement(logits, opinions[:, -1])

    @torch.inference_mode()
    def _recall(self, positions: np.ndarray) -> np.ndarray:
        """The row of `_opinions` for each position. The network is asked about the new ones."""
        self._make_room(len(positions))
        known, first = self._rows, len(self._rows)
        keys = map(hash, positions.view(f"V{positions[0].nbytes}").ravel().tolist())
        rows = np.array([known.setdefault(key, len(known)) for key in keys])
        new, asked = rows >= first, np.empty((len(known) - first, self.rules.width), np.float32)
        asked[rows[new] - first] = positions[new]
        for start in range(0, len(asked), CHUNK):
            logits, values = self.network(torch.from_numpy(asked[start : start + CHUNK]))
            opinions = self._opinions[first + start : first + start + len(values)]
            opinions[:, :-1], opinions[:, -1] = logits.numpy(), values.numpy()
        return rows

    def _make_room(self, count: int) -> None:
        if len(self._rows) + count > len(self._opinions):
            width = self._opinions.shape[1]
            self._opinions = np.empty((count + REMEMBERED_NUMBERS // width, width), np.float32)
            self._rows.clear()
