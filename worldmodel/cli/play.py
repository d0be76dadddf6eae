"""A person against a trained agent, in the terminal."""

import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tyro.conf import Positional

import worldmodel as wm
from worldmodel.errors import SettingsError
from worldmodel.reports.text import printable


@dataclass(frozen=True)
class Play:
    """Play a game against a saved agent."""

    folder: Positional[Path]
    """The folder of a run that learned a game."""
    second: bool = False
    """Let the agent make the first move."""
    simulations: int | None = None
    """For each of the agent's moves. Without it, as many as in the run's own matches."""

    def run(self) -> None:
        import numpy as np

        from worldmodel.games.player import Player, check_simulations

        run = wm.load(self.folder)
        agent: object = run.agent
        if not isinstance(agent, Player):
            raise SettingsError(f"play needs a run of a game, and this is one of {run.config.env}")
        if self.simulations is not None:
            agent.simulations = check_simulations(self.simulations)
        rules, rng = agent.rules, np.random.default_rng()
        state = rules.start(rng)
        print("Type a move's number or name. q gives up.")
        while not state.is_terminal():
            if state.current_player() != self.second:
                move = agent.act(state)
                print(f"\nThe agent plays {_label(state, move)}")
            elif (chosen := _ask(state)) is None:
                print("You gave up.")
                return
            else:
                move = chosen
            rules.play(state, move, rng)
        result = rules.result(state) * (-1 if self.second else 1)
        print(f"\n{str(state).rstrip()}\n")
        print("You win." if result > 0 else "The agent wins." if result < 0 else "A draw.")


def _ask(state: Any) -> int | None:
    """A legal move, or None if the person leaves."""
    from worldmodel.games.rules import read_move

    labels = "  ".join(_label(state, move).replace(" ", "\0") for move in state.legal_actions())
    print(f"\n{str(state).rstrip()}\n")
    print(textwrap.fill(labels, 80, break_on_hyphens=False).replace("\0", " "))
    while True:
        try:
            typed = input("your move: ").strip()
        except EOFError:
            return None
        if typed.lower() in ("q", "quit"):
            return None
        if (move := read_move(state, typed)) is not None:
            return move
        print(f"'{printable(typed)}' is none of the moves above")


def _label(state: Any, move: int) -> str:
    return f"{move}={state.action_to_string(move)}"
