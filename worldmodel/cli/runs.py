"""The commands for one run."""

from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean, pstdev
from typing import Annotated, Any

from tyro.conf import Positional, arg

import worldmodel as wm
from worldmodel.cli.flags import ColumnRoles, Keywords
from worldmodel.cli.progress import GameProgress, Progress, show_log
from worldmodel.experiments.settings import GAME, NO_GAME, Settings, refuse
from worldmodel.reports.text import printable


@dataclass(frozen=True)
class Train(Settings):
    """Train an agent on an environment, on logged data, on both, or on a game."""

    env: Annotated[Positional[str | None], arg(metavar="[ENV]")] = None
    """An id, module:Name-v0, file.py:Name for a class or function of your own, or one of
    OpenSpiel's games, such as connect_four."""
    env_kwargs: Keywords = field(default_factory=dict)
    """Arguments with which to make the environment, such as is_slippery=false."""
    data: str | None = None
    """Transitions to start from: a CSV or .npz file, a run's folder, or minari:ID. For a game: a
    text file of recorded games."""
    columns: ColumnRoles = field(default_factory=dict)
    """Which columns of the data play which role, such as observation=x,v reward=click."""
    out: Path | None = None
    """The run's folder. Without it, a fresh one under runs/."""
    eval_env: str | None = None
    """A cheaper twin to evaluate on."""
    simulations: int | None = None
    """For a game: the size of the search for each move of a match. Without it, 100."""
    opponent: str | None = None
    """For a game: random, or mcts:N for rollout MCTS with N simulations. Without it, mcts:100."""

    def run(self) -> None:
        from worldmodel.games.names import names_a_game

        show_log()
        game = names_a_game(self.env)
        run = wm.train(callback=GameProgress() if game else Progress(), **vars(self))
        if run.settings.steps == 0 and not game:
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
        from worldmodel.experiments.folders import RunFolder

        show_log()
        game = RunFolder(self.folder).read_config().game
        wm.resume(callback=GameProgress() if game else Progress(), **vars(self))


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
    """Play a saved agent in the real environment, or in a match."""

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
    opponent: str | None = None
    """For a game: random, or mcts:N. Without it, the run's own."""
    simulations: int | None = None
    """For a game: the size of the agent's search for each move. Without it, the run's own."""

    def run(self) -> None:
        run = wm.load(self.folder)
        if run.config.game:
            refuse(GAME, video=self.video)
            self._match(run.agent, self.opponent or run.config.game.opponent)
        else:
            refuse(NO_GAME, opponent=self.opponent, simulations=self.simulations)
            self._episodes(run)

    def _match(self, agent: Any, opponent: str) -> None:
        if self.simulations is not None:
            agent.simulations = self.simulations
        scores = wm.evaluate(
            agent,
            self.env,
            self.episodes,
            seed=self.seed,
            env_kwargs=self.env_kwargs,
            opponent=opponent,
        ).returns
        print(
            f"score {fmean(scores):.1%} over {len(scores)} games against {opponent}, "
            f"with {agent.simulations:,} simulations a move"
        )
        for side, own in ("first", scores[::2]), ("second", scores[1::2]):
            print(f"moving {side}: {own.count(1)} won, {own.count(0.5)} drawn, {own.count(0)} lost")

    def _episodes(self, run: "wm.Run") -> None:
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
