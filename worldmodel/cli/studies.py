"""The commands for many runs."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from tyro.conf import Positional, arg

import worldmodel as wm
from worldmodel.cli.flags import Keywords
from worldmodel.cli.progress import show_log
from worldmodel.errors import RunError, SettingsError


@dataclass(frozen=True)
class Compare:
    """Train several agents with several seeds, and leave a table and a plot."""

    envs: Annotated[Positional[list[str]], arg(metavar="ENV")]
    """Environments, or one TOML file that describes the study."""
    agents: list[str] | None = None
    """Without it, auto and dqn."""
    seeds: int | None = None
    """How many seeds each agent gets. Without it, 5."""
    steps: list[int] | None = None
    """One budget of real steps, or one for each agent. Without it, each run stops by itself."""
    baseline: str | None = None
    """The agent to compare with. Without it, the first model-free learner."""
    out: Path | None = None
    """The study's folder. Runs that it already holds are not done again."""
    workers: int | None = None
    """Processes. Without it, one for each core. 0 runs in this one."""
    ray: str | None = None
    """The address of a Ray cluster to run on, or auto."""
    tensorboard: bool = False
    """Also write each run's curve for TensorBoard."""
    target: float | None = None
    """The return that counts as solved. This and the flags below are as for train."""
    gamma: float | None = None
    effort: float | None = None
    memory: int | None = None
    eval_every: int | None = None
    eval_episodes: int | None = None
    eval_env: str | None = None
    env_kwargs: Keywords = field(default_factory=dict)
    episode_cap: int | None = None
    device: Literal["auto", "cpu", "cuda"] | None = None

    def run(self) -> None:
        show_log()
        unset = vars(Compare(envs=[]))  # these leave the choice to a study's file
        given = {name: value for name, value in vars(self).items() if value != unset[name]}
        given["envs"] = self.envs[0] if len(self.envs) == 1 else self.envs
        study = wm.compare(**given)
        print(f"\n{study.table}\n\nThe table and the plot are in {study.folder}")
        if study.failures:
            raise RunError(f"{len(study.failures)} of the runs failed: run it again to retry them")


@dataclass(frozen=True)
class Plot:
    """Draw learning curves from studies, runs, or Stable-Baselines3's logs."""

    folders: Annotated[Positional[list[Path]], arg(metavar="FOLDER")]
    """A study gives a line for each agent. Any other folder is one line, with its logs as seeds."""
    out: Path = Path("plot.png")
    """A .png, .svg or .pdf file."""
    labels: list[str] | None = None
    """One for each folder. Without it, their names."""
    x: Literal["steps", "seconds"] = "steps"
    """What to plot the return against."""
    log: bool | None = None
    """Whether that axis is logarithmic. Without it, if runs differ much in length."""
    target: float | None = None
    """The return that counts as solved, in place of each environment's own."""
    returns: Literal["evaluation", "training"] | None = None
    """Which of Stable-Baselines3's logs to read. Without it, evaluations where there are any."""

    def run(self) -> None:
        show_log()
        if self.labels and not len(self.folders) == len(self.labels) == len(set(self.labels)):
            raise SettingsError("--labels needs a different label for each folder")
        sources = dict(zip(self.labels, self.folders, strict=True)) if self.labels else self.folders
        wm.plot(sources, self.out, x=self.x, log=self.log, target=self.target, returns=self.returns)
        print(f"saved {self.out}")
