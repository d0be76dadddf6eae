"""One run of a study: all that another process needs to carry it out."""

import traceback
from dataclasses import dataclass
from pathlib import Path

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from worldmodel.errors import WorldModelError
from worldmodel.experiments.boards import TensorBoard
from worldmodel.experiments.design import Cell
from worldmodel.experiments.folders import CONFIG
from worldmodel.experiments.manifest import FINISHED
from worldmodel.experiments.training import resume, train


@dataclass(frozen=True)
class Job:
    cell: Cell
    seed: int
    folder: Path
    specs: tuple[EnvSpec, ...]
    """The ids that the caller's program registered, which a worker has never heard of."""
    tensorboard: bool

    @property
    def finished(self) -> bool:
        return (self.folder / FINISHED).exists()


def perform(job: Job) -> str | None:
    """Train, or go on from where the run was interrupted. Returns what went wrong, if anything."""
    cell = job.cell
    for spec in job.specs:
        gym.registry[spec.id] = spec
    try:
        board = TensorBoard(job.folder / "tensorboard") if job.tensorboard else None
        parts = {"env": cell.env, "agent": cell.agent, "eval_env": cell.eval_env, "callback": board}
        if (job.folder / CONFIG).exists():
            run = resume(job.folder, env_kwargs=cell.settings["env_kwargs"], **parts)
        else:
            run = train(out=job.folder, seed=job.seed, **parts, **cell.settings)
        (job.folder / FINISHED).write_text(f"{run.stopped}\n")
    except Exception as error:  # the user's environment or agent may raise anything
        return explain(error)
    return None


def explain(error: BaseException) -> str:
    """One line: the error, and where it came from unless it speaks for itself."""
    if isinstance(error, WorldModelError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    where = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{where}"
