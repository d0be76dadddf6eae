"""Recorded games, as examples to learn from. docs/games.md describes the format."""

import logging
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from worldmodel.errors import DataError
from worldmodel.games.learner import Examples
from worldmodel.games.rules import Rules, read_move, signs

log = logging.getLogger(__name__)

RESULTS = {"1-0": 1.0, "0-1": -1.0, "1/2-1/2": 0.0}
MOST_BYTES = 4 * 10**9
"""Of examples in memory."""
_WORD = re.compile(r"""(?:\([^()]*\)|[^\s,;|"'\[\]])+""")
"""Brackets keep a name such as x(1,2) whole."""
_GAP = re.compile(r"(?:^|[,;]) *[,;] *([^\s,;]+)")


def read_games(source: Any, rules: Rules) -> tuple[Examples, int]:
    """The examples and the number of games in a file, or in lists of moves."""
    if isinstance(source, str | os.PathLike):
        games = _games_in(Path(source).expanduser(), rules)
    else:
        games = _games_among(source)
    parts, size = [], 0
    for place, words in games:
        try:
            parts.append(_replay(words, rules))
        except DataError as error:
            raise DataError(f"{place}: {error}") from None
        if (size := size + sum(column.nbytes for column in parts[-1])) > MOST_BYTES:
            raise DataError(f"{place}: the games up to here need over {MOST_BYTES / 1e9:g} GB")
    if not parts:
        raise DataError(f"the data holds no game of {rules.name}: write one game on each line")
    return Examples.join(parts), len(parts)


def _games_among(source: Any) -> Iterator[tuple[str, list[str]]]:
    if not isinstance(source, Iterable) or hasattr(source, "keys"):
        raise DataError(f"recorded games are a file or lists of moves, not {type(source).__name__}")
    for number, game in enumerate(source, 1):
        if not isinstance(game, Iterable):
            raise DataError(f"game {number} is {game!r}, not a list of moves")
        yield f"game {number}", _WORD.findall(game) if isinstance(game, str) else [*map(str, game)]


def _games_in(path: Path, rules: Rules) -> Iterator[tuple[str, list[str]]]:
    begun, start = False, rules.game.new_initial_state()
    try:
        with path.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(file, 1):
                if not (words := _WORD.findall(line)) or words[0] == "#":
                    continue
                # A first game with a mistake in it must not pass for a heading.
                numbers = [word.removesuffix(".0").isdecimal() for word in words]
                begun |= numbers[0] or read_move(start, words[0]) is not None
                begun |= 2 * sum(numbers) > len(words)
                if begun and (gap := _GAP.search(line)) and gap[1] not in RESULTS:
                    raise DataError(
                        f"line {number} of {path.name}: a cell is empty before {gap[1]!r}"
                    )
                if begun:
                    yield f"line {number} of {path.name}", words
                else:
                    log.warning("line %d of %s is taken for a heading", number, path.name)
    except UnicodeDecodeError as error:
        raise DataError(f"{path} is not UTF-8 text: save it as UTF-8") from error
    except OSError as error:
        raise DataError(f"cannot read {path}: {error.strerror}") from error


def _replay(words: list[str], rules: Rules) -> Examples:
    stated = RESULTS.get(words[-1]) if words else None
    state, seen, moves = rules.game.new_initial_state(), [], []
    for number, word in enumerate(words if stated is None else words[:-1], 1):
        if state.is_terminal():
            raise DataError(f"the game is over before move {number}, {word[:20]!r}")
        if (move := read_move(state, word)) is None:
            legal = " ".join(map(str, state.legal_actions()[:30]))
            raise DataError(f"move {number}, {word[:20]!r}, is none of the legal moves: {legal}")
        if not state.is_chance_node():
            seen.append(state.clone())
            moves.append(move)
        state.apply_action(move)
    result = rules.result(state) if state.is_terminal() else stated
    if not moves:
        raise DataError("the game has no move")
    if result is None:
        raise DataError(
            f"the game is not over: count moves from 0, or end it with {' or '.join(RESULTS)}"
        )
    if stated not in (None, np.sign(result)):
        raise DataError(f"the game does not end in {words[-1]} by the rules of {rules.name}")
    positions, played = rules.positions(seen), np.equal.outer(moves, np.arange(rules.actions))
    return Examples.of(positions, rules.allowed(seen), played * 1.0, signs(positions) * result)
