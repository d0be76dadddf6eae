"""Carrying out a study: check all of it, find what is missing, and hand that to an executor."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import filelock
import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from worldmodel.core.history import History
from worldmodel.core.spaces import Spaces
from worldmodel.errors import RunError, SettingsError
from worldmodel.experiments import executors
from worldmodel.experiments.agents import resolve
from worldmodel.experiments.cluster import on_ray
from worldmodel.experiments.design import Cell, Design
from worldmodel.experiments.environments import is_instance, opened
from worldmodel.experiments.fingerprints import fingerprint
from worldmodel.experiments.folders import LOCK, RunFolder, slug
from worldmodel.experiments.jobs import Job
from worldmodel.experiments.manifest import Entry, Manifest

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Survey:
    """What making a cell's environment shows, before any real step."""

    name: str
    target: float | None
    model_free: bool
    specs: tuple[EnvSpec, ...]


def choose_executor(design: Design, workers: int | None, ray: str | None) -> executors.Executor:
    if workers is not None and (not isinstance(workers, int) or workers < 0):
        raise SettingsError(f"workers must be a whole number, at least 0, not {workers!r}")
    made = any(is_instance(env) for cell in design.cells for env in (cell.env, cell.eval_env))
    if made and (ray or (workers or 0) > 1):
        raise SettingsError(
            "an environment that is already made is never copied, so its runs take turns: "
            "to run them side by side, pass a function that makes one"
        )
    if ray:
        return partial(on_ray, address=ray)
    if made or workers == 0:
        return executors.in_this_process
    return partial(executors.in_pool, workers=workers)


def conduct(design: Design, folder: Path, execute: executors.Executor) -> None:
    """Leave in `folder` a run for each cell and seed, and the manifest that lists them."""
    surveys = [(cell, _survey(cell)) for cell in design.cells]
    jobs, entries = [], {}
    # Seed by seed, so that a study that is stopped early still has every agent.
    for seed in design.seeds:
        for cell, survey in surveys:
            name = f"{survey.name}-seed{seed}"
            jobs.append(Job(cell, seed, folder / name, survey.specs, design.tensorboard))
            entries[name] = Entry(cell.env_label, cell.agent_label, seed, name, survey.target)
    model_free = [cell.agent_label for cell, survey in surveys if survey.model_free]
    baseline = design.baseline or [*model_free, design.cells[-1].agent_label][0]
    manifest = Manifest(baseline, list(entries.values()))
    with _claimed(folder):
        missing = [job for job in jobs if not job.finished]
        log.info("%d of %d runs to do, in %s", len(missing), len(jobs), folder)
        manifest.write(folder)
        with closing(execute(missing)) as outcomes:
            for count, (job, error) in enumerate(outcomes, 1):
                _announce(job, error, f"[{count}/{len(missing)}]")
                if error:
                    entries[job.folder.name].error = error
                    manifest.write(folder)


def _survey(cell: Cell) -> _Survey:
    sources, settings = (cell.env, cell.eval_env), cell.settings
    with opened(cell.env, settings["env_kwargs"]) as env:
        spaces = Spaces(env.observation_space, env.action_space)
        threshold, kind, spec = env.threshold, type(env.unwrapped), env.unwrapped.spec
    history = History(spaces.observations.layout, spaces.actions.layout, settings["memory"] or 0)
    recipe = resolve(cell.agent, history.layout, history.actions)
    specs = tuple(gym.registry[id] for id in sources if isinstance(id, str) and id in gym.registry)
    digest = fingerprint(sources, list(map(_file, sources)), kind, spec, recipe.parts, settings)
    return _Survey(
        f"{slug(f'{cell.env_label}-{cell.agent_label}')}-{digest}",
        threshold if settings["target"] is None else settings["target"],
        len(recipe.parts) == 1 and recipe.name != "random",
        specs,
    )


def _file(source: Any) -> bytes | None:
    if isinstance(source, str) and ".py:" in source:
        return Path(source.rpartition(":")[0]).expanduser().read_bytes()
    return None


@contextmanager
def _claimed(folder: Path) -> Iterator[None]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(folder / LOCK, timeout=0):
            yield
    except filelock.Timeout:
        raise RunError(f"{folder} is being written by another process") from None
    except OSError as error:
        raise RunError(f"cannot write to {folder}: {error}") from error


def _announce(job: Job, error: str | None, count: str) -> None:
    name = f"{count} {job.cell.agent_label!r} on {job.cell.env_label!r}, seed {job.seed}"
    if error:
        log.warning("%s failed: %s", name, error)
        return
    last = RunFolder(job.folder).read_curve()[-1]
    log.info(
        "%s: return %.5g after %s real steps (%s more for evaluation), %.1f s",
        *(name, last.mean_return, f"{last.steps:,}", f"{last.eval_steps:,}", last.seconds),
    )
