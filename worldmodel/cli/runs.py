"""The commands for one run."""

from dataclasses import asdict, dataclass, fields
from pathlib import Path
from statistics import pstdev

from tyro.conf import Positional

import worldmodel as wm
from worldmodel.cli.progress import Progress, show_log
from worldmodel.experiments.settings import Settings


@dataclass(frozen=True)
class Train(Settings):
    """Train an agent on an environment."""

    env: Positional[str]
    """An id, module:Name-v0, or file.py:Name for a class or function of your own."""
    out: Path | None = None
    """The run's folder. Without it, a fresh one under runs/."""
    eval_env: str | None = None
    """A cheaper twin to evaluate on."""

    def run(self) -> None:
        show_log()
        settings = {entry.name: asdict(self)[entry.name] for entry in fields(Settings)}
        wm.train(self.env, out=self.out, eval_env=self.eval_env, callback=Progress(), **settings)


@dataclass(frozen=True)
class Resume:
    """Go on with a saved run."""

    folder: Positional[Path]
    """The run's folder."""
    steps: int | None = None
    """A new total. Without it, the total that the run was given."""
    env: str | None = None
    """The environment, if the run was not started from a plain id."""
    eval_env: str | None = None
    """A cheaper twin to evaluate on."""

    def run(self) -> None:
        show_log()
        wm.resume(
            self.folder, self.steps, env=self.env, eval_env=self.eval_env, callback=Progress()
        )


@dataclass(frozen=True)
class Evaluate:
    """Play a saved agent in the real environment."""

    folder: Positional[Path]
    """The run's folder."""
    env: str | None = None
    """The environment, if the run was not started from a plain id."""
    episodes: int = 20
    """How many episodes to play."""
    seed: int = 10_000
    """The first episode's reset seed."""

    def run(self) -> None:
        run = wm.load(self.folder)
        result = wm.evaluate(
            run.agent,
            self.env or run.config.plain_env_id(),
            self.episodes,
            seed=self.seed,
            episode_cap=run.settings.episode_cap,
            env_kwargs=run.settings.env_kwargs,
        )
        print(
            f"return {result.mean:.5g} ± {pstdev(result.returns):.3g} over {self.episodes} "
            f"episodes ({result.steps:,} real steps)"
        )
        if result.gap is not None:
            print(f"exact return {result.exact:.5g}, which is {result.gap:.3g} below the optimum")
