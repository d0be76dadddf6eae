"""Starting a run, and opening a saved one."""

import logging
import platform
from dataclasses import replace
from importlib.metadata import version
from os import PathLike
from typing import Any

import gymnasium as gym

from worldmodel import __version__
from worldmodel.core.history import History
from worldmodel.core.spaces import Spaces, describe, rebuild
from worldmodel.errors import SettingsError
from worldmodel.experiments.agents import AgentSpec, resolve
from worldmodel.experiments.folders import CONFIG, Config, RunFolder
from worldmodel.experiments.resources import check_memory, choose_device
from worldmodel.experiments.run import Run
from worldmodel.experiments.settings import Settings, validate

log = logging.getLogger(__name__)

Folder = str | PathLike[str]


def start(
    observation_space: gym.Space,
    action_space: gym.Space,
    agent: AgentSpec = "auto",
    *,
    out: Folder | None = None,
    **settings: Any,
) -> Run:
    """A run for a control loop of your own: `ask` it for actions, and `tell` it the outcomes."""
    spaces = Spaces(observation_space, action_space)
    return create(spaces, agent, validate(Settings, settings), out, "ask-tell", None)


def create(
    spaces: Spaces,
    agent: AgentSpec,
    settings: Settings,
    out: Folder | None,
    env: str,
    env_id: str | None,
) -> Run:
    """Check all that can be checked before a real step, and only then make the folder."""
    history = History(spaces.observations.layout, spaces.actions.layout, settings.memory or 0)
    recipe = resolve(agent, history.layout, history.actions)
    check_memory(history, settings.steps or 0, "neural" in recipe.parts)
    device = choose_device(settings.device, history.layout.features)
    versions = {name: version(name) for name in ("gymnasium", "numpy", "torch")}
    config = Config(
        env=env,
        env_id=env_id,
        settings=replace(settings, agent=recipe.name, device=device),
        observation_space=describe(spaces.observations.space),
        action_space=describe(spaces.actions.space),
        versions={"worldmodel": __version__, "python": platform.python_version(), **versions},
    )
    run = Run(config, spaces, recipe)
    run.attach(RunFolder.create(out, config))
    if left_out := spaces.observations.text_fields:
        log.warning("text is left out of what the agent sees: %s", ", ".join(left_out))
    log.info("agent %s on %s, saving to %s", recipe.name, env, run.folder)
    return run


def load(folder: Folder, agent: AgentSpec | None = None) -> Run:
    """A saved run. This needs no environment, and runs no code from the folder.

    Give `agent` if the run was made with classes of your own.
    """
    return open_saved(RunFolder(folder), agent, writable=False)


def reopen(folder: Folder, agent: AgentSpec | None = None) -> Run:
    """A saved run, ready for more of `ask` and `tell`."""
    return open_saved(RunFolder(folder), agent, writable=True)


def open_saved(folder: RunFolder, agent: AgentSpec | None, writable: bool) -> Run:
    config = folder.read_config()
    with folder.reading(CONFIG):
        spaces = Spaces(rebuild(config.observation_space), rebuild(config.action_space))
    settings = config.settings
    history = History(spaces.observations.layout, spaces.actions.layout, settings.memory or 0)
    try:
        recipe = resolve(agent or settings.agent, history.layout, history.actions)
    except SettingsError as error:
        raise SettingsError(f"{error} (pass agent= if the run used classes of your own)") from None
    if recipe.name != settings.agent:
        raise SettingsError(f"{folder.path} holds a run of {settings.agent}, not {recipe.name}")
    # A run that was trained on CUDA opens anywhere.
    device = choose_device(
        "auto" if writable and settings.device == "cuda" else "cpu", history.layout.features
    )
    run = Run(replace(config, settings=replace(settings, device=device)), spaces, recipe)
    try:
        if writable:
            folder.lock()
        run.attach(folder, writable)
        run.restore()
    except BaseException:
        folder.close()
        raise
    return run
