"""Carrying out a study: check all of it, find what is missing, and hand that to an executor."""

import logging
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import filelock
import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from worldmodel.core.history import History
from worldmodel.core.spaces import Spaces
from worldmodel.errors import RunError, SettingsError, import_extra
from worldmodel.experiments import executors
from worldmodel.experiments.agents import resolve
from worldmodel.experiments.cluster import on_ray
from worldmodel.experiments.design import Cell, Design
from worldmodel.experiments.environments import is_instance, opened
from worldmodel.experiments.fingerprints import fingerprint
from worldmodel.experiments.folders import LOCK, RunFolder, slug
from worldmodel.experiments.jobs import Job
from worldmodel.experiments.manifest import Entry, Manifest
from worldmodel.games.names import names_a_game

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Survey:
    """What making a cell's environment shows, before any real step."""

    name: str
    target: float | None
    model_free: bool
    only_one: bool
    specs: tuple[EnvSpec, ...]


def conduct(design: Design, folder: Path, workers: int | None, ray: str | None) -> None:
    """Leave in `folder` a run for each cell and seed, and the manifest that lists them."""
    surveys = [(cell, _survey(cell)) for cell in design.cells]
    execute = _executor(workers, ray, any(survey.only_one for _, survey in surveys))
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
    if names_a_game(cell.env):
        raise SettingsError("compare takes environments: train games one by one, then plot them")
    sources, settings = (cell.env, cell.eval_env), cell.settings
    with ExitStack() as stack:
        env, again = (
            stack.enter_context(opened(cell.env, settings["env_kwargs"])) for _ in range(2)
        )
        # A function may hand out one environment that it did not make, such as a device.
        env.borrowed = again.borrowed = only_one = env.source.unwrapped is again.source.unwrapped
        spaces, kind, spec = Spaces.of(env), type(env.source.unwrapped), env.source.unwrapped.spec
        if cell.eval_env is not None:
            spaces.check(Spaces.of(stack.enter_context(opened(cell.eval_env))))
    history = History(spaces.observations.layout, spaces.actions.layout, settings["memory"] or 0)
    recipe = resolve(cell.agent, history.layout, history.actions)
    labels, homes = (cell.env_label, cell.agent_label), list(map(_home, sources))
    digest = fingerprint(labels, sources, homes, kind, spec, recipe.parts, settings)
    return _Survey(
        name=f"{slug('-'.join(labels))}-{digest}",
        target=env.threshold if settings["target"] is None else settings["target"],
        model_free=len(recipe.parts) == 1 and recipe.name != "random",
        only_one=only_one or is_instance(cell.eval_env),
        specs=tuple(spec for spec in gym.registry.values() if spec.id in sources),
    )


def _executor(workers: int | None, ray: str | None, only_one: bool) -> executors.Executor:
    if workers is not None and (not isinstance(workers, int) or workers < 0):
        raise SettingsError(f"workers must be a whole number, at least 0, not {workers!r}")
    if only_one and (ray or (workers or 0) > 1):
        raise SettingsError(
            "an environment that is already made is never copied, so its runs take turns: "
            "to run them side by side, pass a function that makes a new one"
        )
    if ray:
        import_extra("ray", "ray")
        return partial(on_ray, address=ray)
    if only_one or workers == 0:
        return executors.in_this_process
    return partial(executors.in_pool, workers=workers)


def _home(source: Any) -> bytes | ModuleType | None:
    """The file or module that a name such as `robot.py:Arm` is taken from."""
    home = source.rpartition(":")[0] if isinstance(source, str) else ""
    return Path(home).expanduser().read_bytes() if home.endswith(".py") else sys.modules.get(home)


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
