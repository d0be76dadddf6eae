"""The commands for one run."""

from dataclasses import dataclass, field
from pathlib import Path
from statistics import pstdev
from typing import Annotated

from tyro.conf import Positional, arg

import worldmodel as wm
from worldmodel.cli.flags import ColumnRoles, Keywords
from worldmodel.cli.progress import Progress, show_log
from worldmodel.experiments.settings import Settings
from worldmodel.reports.text import printable


@dataclass(frozen=True)
class Train(Settings):
    """Train an agent on an environment, on logged data, or on both."""

    env: Annotated[Positional[str | None], arg(metavar="[ENV]")] = None
    """An id, module:Name-v0, or file.py:Name for a class or function of your own."""
    env_kwargs: Keywords = field(default_factory=dict)
    """Arguments with which to make the environment, such as is_slippery=false."""
    data: str | None = None
    """Transitions to start from: a CSV or .npz file, a run's folder, or minari:ID."""
    columns: ColumnRoles = field(default_factory=dict)
    """Which columns of the data play which role, such as observation=x,v reward=click."""
    out: Path | None = None
    """The run's folder. Without it, a fresh one under runs/."""
    eval_env: str | None = None
    """A cheaper twin to evaluate on."""

    def run(self) -> None:
        show_log()
        run = wm.train(callback=Progress(), **vars(self))
        if run.settings.steps == 0:
            print(run.estimate())


@dataclass(frozen=True)
class Resume:
    """Go on with a saved run."""

    folder: Positional[Path]
    """The run's folder."""
    steps: int | None = None
    """A new total. Without it, the total that the run was given."""
    env: str | None = None
    """The environment, if the run was not started from a plain id."""
    env_kwargs: Keywords = field(default_factory=dict)
    """Arguments with which to make it, over those that were saved."""
    eval_env: str | None = None
    """The twin to evaluate on, if it had no plain id."""

    def run(self) -> None:
        show_log()
        wm.resume(callback=Progress(), **vars(self))


@dataclass(frozen=True)
class Export:
    """Write a run's real transitions for other tools to read."""

    folder: Positional[Path]
    """The run's folder."""
    destination: Positional[str]
    """A .csv or .npz file, or minari:ID."""

    def run(self) -> None:
        print(printable(f"saved {wm.export(self.folder, self.destination)}"))


@dataclass(frozen=True)
class Evaluate:
    """Play a saved agent in the real environment."""

    folder: Positional[Path]
    """The run's folder."""
    env: str | None = None
    """The environment, if the run was not started from a plain id."""
    env_kwargs: Keywords = field(default_factory=dict)
    """Arguments with which to make it, over those that were saved."""
    episodes: int = 20
    """How many episodes to play."""
    seed: int = 10_000
    """The first episode's reset seed."""
    video: Path | None = None
    """Also record the first episode, in this .gif or .mp4 file."""

    def run(self) -> None:
        run = wm.load(self.folder)
        if self.video:
            filmed = wm.record(
                run, self.video, self.env, seed=self.seed, env_kwargs=self.env_kwargs
            )
            print(f"saved {self.video} ({filmed.steps:,} real steps)")
        result = wm.evaluate(
            run.agent,
            self.env or run.config.plain_env_id(),
            self.episodes,
            seed=self.seed,
            episode_cap=run.settings.episode_cap,
            env_kwargs=run.config.env_kwargs(self.env_kwargs),
        )
        print(
            f"return {result.mean:.5g} ± {pstdev(result.returns):.3g} over {self.episodes} "
            f"episodes ({result.steps:,} real steps)"
        )
        if result.gap is not None:
            print(f"exact return {result.exact:.5g}, which is {result.gap:.3g} below the optimum")
