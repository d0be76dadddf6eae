"""Matches against a stated opponent, with both colours."""

import re
from collections.abc import Callable

import numpy as np

from worldmodel.errors import SettingsError, import_extra
from worldmodel.games.player import Player
from worldmodel.games.rules import Rules, State

UCT_C, MEMORY_MB = 2.0, 1000
"""As in OpenSpiel's own example of its MCTS, which also proves wins and plays one rollout."""


def rollouts_of(opponent: str) -> int:
    """The simulations that an opponent runs for each move. `random` runs none."""
    if opponent == "random":
        return 0
    found = re.fullmatch(r"mcts:(\d{1,7})", str(opponent))
    if not found or int(found[1]) < 2:  # its first simulation only looks at the root
        raise SettingsError(
            f"unknown opponent {opponent!r}: choose random, or mcts:N for OpenSpiel's rollout "
            "MCTS with N simulations, from 2 to 9999999"
        )
    return int(found[1])


def play_match(player: Player, opponent: str, seeds: range) -> tuple[tuple[float, ...], int]:
    """Each game's score (1, ½ or 0), and the moves made. The player starts every other game."""
    rules, moves = player.rules, 0
    rngs = [np.random.default_rng(seed) for seed in seeds]
    rivals = [_rival(rules, rollouts_of(opponent), rng) for rng in rngs]
    states = [rules.start(rng) for rng in rngs]
    while True:
        for game, state in enumerate(states):
            while state.current_player() == 1 - game % 2:
                rules.play(state, rivals[game](state), rngs[game])
                moves += 1
        going = [game for game, state in enumerate(states) if not state.is_terminal()]
        if not going:
            results = [rules.result(state) * (-1) ** game for game, state in enumerate(states)]
            return tuple(float(np.sign(result) + 1) / 2 for result in results), moves
        for game, move in zip(going, player.moves([states[game] for game in going]), strict=True):
            rules.play(states[game], move, rngs[game])
        moves += len(going)


def _rival(rules: Rules, rollouts: int, rng: np.random.Generator) -> Callable[[State], int]:
    if not rollouts:
        return lambda state: int(rng.choice(state.legal_actions()))
    pyspiel, seeds = import_extra("pyspiel", "games"), rng.integers(2**31, size=2).tolist()
    evaluator = pyspiel.RandomRolloutEvaluator(1, seeds[0])
    bot = pyspiel.MCTSBot(rules.game, evaluator, UCT_C, rollouts, MEMORY_MB, True, seeds[1], False)
    return bot.step
