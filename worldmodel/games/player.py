"""A trained network with its search, as its user meets it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from worldmodel.core.networks import one_thread
from worldmodel.errors import SettingsError
from worldmodel.games.network import BoardNetwork
from worldmodel.games.rules import Rules, State, batch
from worldmodel.games.world import GameWorld
from worldmodel.search import Found, search

MOST_SIMULATIONS = 100_000
MOST_NODES = 10**6
"""More states than fit in trees of this size are searched in turns."""


@dataclass
class Player:
    """Plays the best move that it finds, and always the same one in the same state."""

    network: BoardNetwork
    simulations: int
    """For each move. It may be changed at any time."""

    @property
    def rules(self) -> Rules:
        return self.network.rules

    def reset(self) -> None:
        """A state holds its whole game, so there is nothing to forget between games."""

    def act(self, state: State) -> int:
        """The move for a `pyspiel.State`."""
        return self.moves([state])[0]

    def moves(self, states: Sequence[State]) -> list[int]:
        """The move for each of many states, which is much faster than asking one by one."""
        size = MOST_NODES // check_simulations(self.simulations)
        turns = (states[start : start + size] for start in range(0, len(states), size))
        return [move for turn in turns for move in self.think(turn).actions.tolist()]

    def think(self, states: Sequence[State]) -> Found:
        """All that the search finds: moves, policies, and values for the player to move."""
        for state in states:
            self._check(state)
        world = GameWorld(self.network, np.random.default_rng(0))
        with one_thread():
            return search(world, batch(states), check_simulations(self.simulations))

    def _check(self, state: State) -> None:
        game, own = state.get_game() if hasattr(state, "get_game") else None, self.rules.game
        if game is None or (game.get_type().short_name, game.observation_tensor_shape()) != (
            own.get_type().short_name,
            own.observation_tensor_shape(),
        ):
            found = type(state).__name__ if game is None else f"state of {game}"
            raise SettingsError(f"the agent takes a state of {self.rules.name}, not a {found}")
        if state.current_player() < 0:
            raise SettingsError("no player is to move: the game is over, or it is chance's turn")


def check_simulations(simulations: int) -> int:
    if not (isinstance(simulations, int) and 1 <= simulations <= MOST_SIMULATIONS):
        raise SettingsError(
            f"simulations must be from 1 to {MOST_SIMULATIONS:,}, not {simulations!r}"
        )
    return simulations
