"""A game's rules, which OpenSpiel keeps: its states as arrays, its luck, and its moves by name."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import gymnasium as gym
import numpy as np

from worldmodel.core.spaces import Spaces
from worldmodel.errors import import_extra
from worldmodel.games.names import load_game

State = Any
"""A `pyspiel.State`."""


class Rules:
    """A position is a float32 vector: the planes, whose turn it is, and how far the game has got.

    Attributes:
        name: with its parameters, as OpenSpiel writes it.
        shape: planes, rows and columns. A game with no board has one row and one column.
    """

    def __init__(self, name: str, parameters: Mapping[str, Any] | None = None) -> None:
        self.game = game = load_game(name, parameters or {})
        self.name = str(game).removesuffix("()")
        self.actions, self.longest = game.num_distinct_actions(), game.max_game_length()
        self.has_chance = game.get_type().chance_mode.name != "DETERMINISTIC"
        shape = tuple(game.observation_tensor_shape())
        self.shape = shape if len(shape) == 3 else (math.prod(shape), 1, 1)
        self.cells, self.width = math.prod(self.shape[1:]), math.prod(shape) + 2
        self._stakes = game.max_utility() - game.min_utility()
        observations = import_extra("open_spiel.python.observation", "games")
        self._observer = observations.make_observation(game)

    @property
    def spaces(self) -> Spaces:
        planes = gym.spaces.Box(-np.inf, np.inf, self.shape)
        return Spaces(planes, gym.spaces.Discrete(self.actions))

    @property
    def moves_are_cells(self) -> bool:
        """Whether there is a move for each cell, and at most a pass besides."""
        return self.cells > 1 and self.actions - self.cells in (0, 1)

    def start(self, rng: np.random.Generator) -> State:
        state = self.game.new_initial_state()
        self.roll(state, rng)
        return state

    def play(self, state: State, move: int, rng: np.random.Generator) -> None:
        state.apply_action(move)
        self.roll(state, rng)

    def roll(self, state: State, rng: np.random.Generator) -> tuple[int, ...]:
        """Let chance take any turns that are its own. Returns what it drew."""
        drawn: tuple[int, ...] = ()
        while state.is_chance_node():
            outcomes, chances = zip(*state.chance_outcomes(), strict=True)
            drawn += (outcomes[np.cumsum(chances[:-1]).searchsorted(rng.random())],)
            state.apply_action(drawn[-1])
        return drawn

    def result(self, state: State) -> float:
        """Of a finished game, for the first player: from -1, the worst loss, to 1."""
        first, second = state.returns()
        return (first - second) / self._stakes

    def positions(self, states: Sequence[State] | np.ndarray) -> np.ndarray:
        positions = np.empty((len(states), self.width), np.float32)
        players = [state.current_player() for state in states]
        observe, planes = self._observer.set_from, self._observer.tensor
        for row, state, player in zip(positions[:, :-2], states, players, strict=True):
            observe(state, player)
            row[:] = planes
        positions[:, -2] = players
        positions[:, -1] = [state.move_number() / self.longest for state in states]
        return positions

    def allowed(self, states: Sequence[State] | np.ndarray) -> np.ndarray:
        legal = [state.legal_actions() for state in states]
        allowed = np.zeros((len(states), self.actions), bool)
        rows = np.arange(len(states)).repeat([*map(len, legal)])
        allowed[rows, np.fromiter(chain.from_iterable(legal), np.int64, len(rows))] = True
        return allowed


def signs(positions: np.ndarray) -> np.ndarray:
    """1 where the first player is to move, and -1 where the second is."""
    return 1 - 2 * positions[:, -2]


def batch(states: Iterable[State]) -> np.ndarray:
    return np.fromiter(states, object)


def read_move(state: State, word: str) -> int | None:
    """The legal move that a number stands for, or a name such as `B c3`, or its last word."""
    legal, word = state.legal_actions(), word.strip().lower().removesuffix(".0")
    if word.isdecimal():
        return next((move for move in legal if str(move) == (word.lstrip("0") or "0")), None)
    names = {move: state.action_to_string(move).lower() for move in legal}
    fitting = [move for move, name in names.items() if word in (name, name.rpartition(" ")[2])]
    return fitting[0] if len(fitting) == 1 else None
