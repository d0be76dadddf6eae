"""The mistakes that a user can put right. The command prints each as one line."""

import difflib
import importlib
import traceback
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

RAISED_BY_ENV = "The environment raised this."
"""The note on an exception that came out of an environment, which keeps its own type."""


class WorldModelError(Exception):
    """The base of every error that names a mistake in the input."""


class SettingsError(WorldModelError, ValueError):
    """A setting, or a combination of settings, that cannot work."""


class EnvError(WorldModelError):
    """An environment that cannot be made, or that broke its contract."""


class RunError(WorldModelError):
    """A run folder that is missing, damaged, in use, or in the way."""


class DataError(WorldModelError, ValueError):
    """A file or array of data that cannot be read."""


class MDPError(WorldModelError, ValueError):
    """A finite MDP that is malformed, or has no answer."""


class MissingExtraError(WorldModelError, ImportError):
    """An optional dependency that is not installed."""

    def __init__(self, missing: str, extra: str) -> None:
        super().__init__(missing, extra)

    def __str__(self) -> str:
        missing, extra = self.args
        return f'{missing} is not installed: run pip install "worldmodel[{extra}]"'


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(module, extra) from error


def suggest(word: str, known: Iterable[str]) -> str:
    """The end of an error message about a mistyped word: the nearest known one, or all."""
    known = list(known)
    nearest = difflib.get_close_matches(word, known, n=1)
    return f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(known)}"


def explain(error: BaseException) -> str:
    """One line: the error, and where it came from unless it speaks for itself."""
    if isinstance(error, WorldModelError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    where = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{where}"
