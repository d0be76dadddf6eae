"""One run of a study: all that another process needs to carry it out."""

from dataclasses import dataclass
from pathlib import Path

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from worldmodel.errors import explain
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
