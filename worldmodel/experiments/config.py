"""What a run is: all that is settled before its first real step."""

import json
import platform
import reprlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import Any

from worldmodel import __version__
from worldmodel.core.spaces import Spaces, describe
from worldmodel.errors import RunError
from worldmodel.experiments.settings import Settings

FORMAT = 1


@dataclass(frozen=True, kw_only=True)
class Game:
    """What a run of self-play has besides."""

    rules: str
    """OpenSpiel's name for the game, with its parameters. These rules are the run's model."""
    simulations: int
    opponent: str
    recorded: int = 0
    """How many recorded games the run started from."""


@dataclass(frozen=True, kw_only=True)
class Config:
    format: int = FORMAT
    env: str
    """The environment's name, for people to read."""
    env_id: str | None = None
    """What the user typed to make it, if that was text."""
    eval_env: str | None = None
    eval_env_id: str | None = None
    settings: Settings
    """With `agent`, `target` and `device` resolved."""
    unsaved_kwargs: tuple[str, ...] = ()
    """The `env_kwargs` that JSON cannot hold. The settings only describe them."""
    logged: int = 0
    """How many logged transitions the run started from."""
    observation_space: dict[str, Any]
    action_space: dict[str, Any]
    versions: dict[str, str]
    game: Game | None = None

    @classmethod
    def new(cls, spaces: Spaces, settings: Settings, **rest: Any) -> "Config":
        libraries = ["gymnasium", "numpy", "torch", *["open_spiel"] * ("game" in rest)]
        versions = {name: version(name) for name in libraries}
        return cls(
            **rest,
            settings=settings,
            observation_space=describe(spaces.observation_space),
            action_space=describe(spaces.action_space),
            versions={"worldmodel": __version__, "python": platform.python_version(), **versions},
        ).with_kwargs(settings.env_kwargs)

    def plain_env_id(self) -> str:
        return _plain(self.env_id, self.env, "env")

    def plain_eval_env_id(self) -> str | None:
        return self.eval_env and _plain(self.eval_env_id, self.eval_env, "eval_env")

    def env_kwargs(self, given: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """The arguments with which to make the environment again, updated by those `given`."""
        if lacking := [name for name in self.unsaved_kwargs if name not in (given or {})]:
            raise RunError(
                f"env_kwargs {', '.join(lacking)} could not be saved: pass env_kwargs again"
            )
        return {**self.settings.env_kwargs, **(given or {})}

    def with_kwargs(self, kwargs: Mapping[str, Any]) -> "Config":
        unsaved = {
            name: reprlib.repr(value) for name, value in kwargs.items() if not _survives_json(value)
        }
        settings = replace(self.settings, env_kwargs={**kwargs, **unsaved})
        return replace(self, settings=settings, unsaved_kwargs=tuple(unsaved))


def _plain(source: str | None, name: str, argument: str) -> str:
    """The id, unless making it would import a module or open a file that the folder names."""
    if source is None:
        raise RunError(f"the run ({name}) was not started from an id, so pass its {argument}")
    if ":" in source:
        raise RunError(f"making {source!r} imports code: if you trust it, pass it as {argument}")
    return source


def _survives_json(value: Any) -> bool:
    try:
        restored = json.loads(json.dumps(value))
    except (TypeError, ValueError):
        return False
    return bool(restored == value)
