"""Starting a run, and opening a saved one."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np

from worldmodel.core.history import History
from worldmodel.core.networks import one_thread
from worldmodel.core.snapshots import can_be_saved, snapshot
from worldmodel.core.spaces import Spaces
from worldmodel.core.trainer import Trainer
from worldmodel.data.columns import Roles
from worldmodel.errors import SettingsError
from worldmodel.experiments import checkpoints
from worldmodel.experiments.agents import AgentSpec, Recipe, resolve
from worldmodel.experiments.config import Config
from worldmodel.experiments.folders import Folder, RunFolder, Saved
from worldmodel.experiments.game_runs import load_game
from worldmodel.experiments.logged import DataSource, read_data
from worldmodel.experiments.resources import check_memory, choose_device
from worldmodel.experiments.run import Run
from worldmodel.experiments.settings import (
    GAME,
    MOST_STEPS,
    Settings,
    check_total,
    refuse,
    validate,
)
from worldmodel.experiments.trainers import has_model, make_trainer, study

log = logging.getLogger(__name__)


def start(
    observation_space: gym.Space,
    action_space: gym.Space,
    agent: AgentSpec = "auto",
    *,
    data: DataSource | None = None,
    columns: Roles | None = None,
    out: Folder | None = None,
    **settings: Any,
) -> Run:
    """A run for a control loop of your own: `ask` it for actions, and `tell` it the outcomes.

    The arguments are those of `train`. With `data`, the agent has learned before it is first asked.
    """
    chosen, spaces = validate(Settings, settings), Spaces(observation_space, action_space)
    logged = read_data(data, columns, observation_space, action_space)[1]
    run = create(spaces, logged, agent, chosen, out, env="ask-tell")
    with _closed_on_error(run):
        catch_up(run, logged)
    return run


def create(
    spaces: Spaces,
    logged: np.ndarray,
    agent: AgentSpec,
    settings: Settings,
    out: Folder | None,
    **names: Any,
) -> Run:
    """Check all that can be checked before a real step, and only then make the folder.

    `names` are the fields of `Config` that say which environments the run has.
    """
    history = _history(spaces, settings)
    recipe = resolve(agent, history.layout, history.actions)
    _check_memory(history, recipe, settings, len(logged))
    # Networks for vectors are too small to gain, and a user's own part may expect a CPU.
    convolves = bool(history.layout.frame) and recipe.has_networks and recipe.is_built_in
    device = choose_device(settings.device, suits_a_gpu=convolves)
    resolved = replace(settings, agent=recipe.name, device=device)
    config = Config.new(spaces, resolved, logged=len(logged), **names)
    trainer = make_trainer(spaces, recipe, config.settings, len(logged))
    if settings.steps == 0 and not has_model(trainer):
        raise SettingsError(
            f"{recipe.name} has no model, so with no real step it cannot tell where the data "
            "ends: choose a model-based agent such as auto, or give an env and steps"
        )
    dict(snapshot(trainer, "trainer"))  # refuses a part that cannot be saved
    if settings.reward_free:
        logged["reward"] = 0
    run = Run(config, trainer, RunFolder.create(out, config, logged))
    if left_out := spaces.observations.text_fields:
        log.warning("text is left out of what the agent sees: %s", ", ".join(left_out))
    log.info("agent %s on %s, saving to %s", recipe.name, config.env, run.folder)
    return run


def load(folder: Folder, agent: AgentSpec | None = None) -> Run:
    """A saved run. This needs no environment, and runs no code from the folder.

    Give `agent` if the run was made with classes of your own.
    """
    storage = RunFolder(folder)
    saved = storage.read()
    if saved.config.game:
        refuse(GAME, agent=agent)
        return load_game(storage, saved)
    run = _restore(storage, saved, agent, replace(saved.config.settings, device="cpu"))
    run.trainer.extend(saved.records[len(run.trainer.real) :])
    return run


def reopen(folder: Folder, agent: AgentSpec | None = None) -> Run:
    """A saved run, ready for more of `ask` and `tell`."""
    storage = RunFolder(folder)
    saved = storage.read()
    refuse(f"{GAME}, which goes on with resume", reopen=saved.config.game)
    run = take_over(storage, saved, agent, steps=None)
    with _closed_on_error(run):
        catch_up(run, saved.records)
    return run


def take_over(storage: RunFolder, saved: Saved, agent: AgentSpec | None, steps: int | None) -> Run:
    """Open a saved run for a total of `steps`. Nothing is written until every check has passed."""
    settings, gathered = saved.config.settings, saved.records[saved.config.logged :]
    check_total(steps, len(gathered))
    history = _history(saved.spaces, settings)
    # A run that was trained on CUDA goes on anywhere.
    device = choose_device("auto", suits_a_gpu=settings.device == "cuda")
    settings = replace(settings, steps=steps, device=device)
    _check_memory(history, _recipe(saved, agent), settings, saved.config.logged)
    run = _restore(storage, saved, agent, settings)
    storage.lock(gathered)
    with _closed_on_error(run):
        storage.write_config(run.config)
    return run


def catch_up(run: Run, records: np.ndarray) -> None:
    """Learn from those of the run's `records` that its agent has not seen, and save that."""
    trainer, learned = run.trainer, run.trainer.learned
    with run.learning():
        if len(trainer.real) < trainer.logged:
            log.info("learning from %s logged steps", f"{trainer.logged:,}")
            study(trainer, records[: trainer.logged])
        trainer.relive(records[len(trainer.real) :], run.settings.steps)
    if trainer.learned > learned:
        run.save()


def _restore(storage: RunFolder, saved: Saved, agent: AgentSpec | None, settings: Settings) -> Run:
    recipe = _recipe(saved, agent)
    trainer = make_trainer(saved.spaces, recipe, settings, saved.config.logged)
    if all(isinstance(part, str) or can_be_saved(part) for part in recipe.parts):
        seconds = checkpoints.restore(storage, saved, trainer)
    else:
        seconds = _relearn(trainer, saved)
    return Run(replace(saved.config, settings=settings), trainer, storage, seconds)


def _relearn(trainer: Trainer, saved: Saved) -> float:
    if saved.covered:
        log.warning("a part of this agent lists no `persists`, so the agent learns afresh")
        with one_thread():
            study(trainer, saved.records[: saved.covered])
    return 0.0


def _recipe(saved: Saved, agent: AgentSpec | None) -> Recipe:
    name, history = saved.config.settings.agent, _history(saved.spaces, saved.config.settings)
    try:
        recipe = resolve(agent or name, history.layout, history.actions)
    except SettingsError as error:
        raise SettingsError(f"{error} (pass agent= if the run used classes of your own)") from None
    if recipe.name != name:
        raise SettingsError(f"this is a run of {name}, not of {recipe.name}")
    return recipe


def _history(spaces: Spaces, settings: Settings) -> History:
    return History(spaces.observations.layout, spaces.actions.layout, settings.memory or 0)


def _check_memory(history: History, recipe: Recipe, settings: Settings, logged: int) -> None:
    steps = MOST_STEPS if settings.steps is None else settings.steps
    check_memory(history, logged + steps, "neural" in recipe.parts)


@contextmanager
def _closed_on_error(run: Run) -> Iterator[None]:
    try:
        yield
    except BaseException:
        run.storage.close()
        raise
