"""From what a user types to one of OpenSpiel's games, if self-play can learn it."""

import math
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any, TypeGuard

import gymnasium as gym

from worldmodel.errors import EnvError, MissingExtraError, import_extra, suggest

MOST_NUMBERS = 50_000
_GAME = re.compile(r"([a-z0-9_-]+)(\(.*)?")
_PARAMETERS = re.compile(r"(\((\w+=.+)?\))?")


def names_a_game(source: object) -> TypeGuard[str]:
    """OpenSpiel's names are in lower case, and lack the version that Gymnasium's ids end in."""
    if not (isinstance(source, str) and _GAME.fullmatch(source)) or re.search(r"-v\d+$", source):
        return False
    return all(spec.name.lower() != source for spec in gym.registry.values())


def load_game(name: str, parameters: Mapping[str, Any]) -> Any:
    """The `pyspiel.Game` for a name such as `go` or `go(board_size=5)`, with more `parameters`."""
    if find_spec("pyspiel") is None:
        raise MissingExtraError(f"{name!r} is no Gymnasium id, and OpenSpiel", "games")
    pyspiel = import_extra("pyspiel", "games")
    kinds = {kind.short_name: kind for kind in pyspiel.registered_games()}
    parts = _GAME.fullmatch(name)
    short = parts[1].replace("-", "_") if parts else name
    if not parts or short not in kinds:
        usable = [known for known, kind in kinds.items() if not _obstacle(kind)]
        raise EnvError(
            f"{name!r} is no Gymnasium id and no OpenSpiel game: {suggest(short, usable)}"
        )
    if "filename" in f"{name}{parameters}":  # a saved run must not make us open anything
        raise EnvError(f"{short} cannot be learned: games that are read from a file are refused")
    with _refusing(name):
        if not _PARAMETERS.fullmatch(written := (parts[2] or "").replace(", ", ",")):
            raise ValueError(f"write its parameters as {short}(NAME=VALUE,NAME=VALUE)")
        given = {**pyspiel.game_parameters_from_string(short + written), **parameters}
        given.pop("name", None)
        game = pyspiel.load_game(short, _typed(given, kinds[short].parameter_specification))
        obstacle = _obstacle(game.get_type(), game.num_players()) or _misfit(game)
    if obstacle:
        raise EnvError(f"{short} cannot be learned by self-play: {obstacle}")
    return game


def _typed(given: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    """OpenSpiel refuses a whole number, such as `komi=7`, where it expects a fraction."""
    for key, value in given.items():
        if key not in defaults:
            hint = suggest(key, defaults) if defaults else "it takes none"
            raise ValueError(f"unknown parameter {key!r}: {hint}")
        if isinstance(defaults[key], float) and isinstance(value, int):
            given[key] = float(value)
    return given


def _obstacle(kind: Any, players: int = 2) -> str | None:
    if players != 2 or not kind.min_num_players <= 2 <= kind.max_num_players:
        return "it is not for two players"
    if kind.dynamics.name != "SEQUENTIAL":
        return "its players do not take turns"
    if kind.information.name != "PERFECT_INFORMATION":
        return "it has hidden information, which a search would peek at"
    if kind.chance_mode.name == "SAMPLED_STOCHASTIC":
        return "it draws its own luck, so a search cannot sample the outcomes"
    if kind.utility.name not in ("ZERO_SUM", "CONSTANT_SUM"):
        return "one player's gain is not the other's loss"
    if not kind.provides_observation_tensor:
        return "OpenSpiel gives no tensor for its positions"
    return None


def _misfit(game: Any) -> str | None:
    sizes = [*game.observation_tensor_shape(), game.num_distinct_actions()]
    if min(sizes) < 1:
        return "its parameters leave it no board or no move"
    if max(math.prod(sizes[:-1]), sizes[-1]) > MOST_NUMBERS:
        return f"a network takes at most {MOST_NUMBERS:,} numbers a position, and as many moves"
    return "it is over before the first move" if game.new_initial_state().is_terminal() else None


@contextmanager
def _refusing(name: str) -> Iterator[None]:
    """OpenSpiel prints each complaint as well as raising it, and once is enough."""
    shown, muted = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    os.dup2(muted, 2)
    try:
        yield
    except (RuntimeError, ValueError, TypeError, IndexError, MemoryError) as error:
        cause = " ".join(str(error).split())[:200]
        raise EnvError(f"cannot make {name}: {cause}") from error
    finally:
        os.dup2(shown, 2)
        os.close(shown)
        os.close(muted)
