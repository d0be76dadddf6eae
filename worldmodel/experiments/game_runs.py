"""A run that learns a game by self-play: how it starts, how it is opened again, and its matches."""

import logging
from dataclasses import fields, replace
from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from worldmodel.core import snapshots
from worldmodel.errors import RunError, SettingsError
from worldmodel.experiments.config import Config, Game
from worldmodel.experiments.driving import Callback, drive, finishing
from worldmodel.experiments.evaluation import Evaluation, match
from worldmodel.experiments.folders import AGENT, Folder, RunFolder, Saved
from worldmodel.experiments.run import Run
from worldmodel.experiments.settings import (
    GAME,
    OPPONENT,
    SIMULATIONS,
    Settings,
    check_total,
    refuse,
)
from worldmodel.games.matches import rollouts_of
from worldmodel.games.player import Player, check_simulations
from worldmodel.games.records import read_games
from worldmodel.games.rules import Rules
from worldmodel.games.self_play import SelfPlay
from worldmodel.games.tables import Tables

log = logging.getLogger(__name__)

AGENT_NAME = "rules+tree-search"
MOVES_PER_PLY, MOST_MOVES = 15_000, 650_000
"""Without `steps`, a run plays so many moves for each ply of the longest game, up to the most."""
EVALUATIONS = 10
"""How many a run has, unless `eval_every` says otherwise."""
_APPLICABLE = {"steps", "seed", "effort", "target", "eval_every", "eval_episodes", "env_kwargs"}


class GameRun(Run):
    """Its steps are moves of self-play, its returns are the scores of games, and its agent is a
    `Player`. It learns no model and keeps no transitions, since the given rules are the model.
    """

    trainer: Any
    unit, brief_seconds = "moves", 30.0

    def __init__(self, config: Config, rules: Rules, storage: RunFolder) -> None:
        assert config.game is not None
        self.game, settings = config.game, config.settings
        trainer: Any = SelfPlay(rules, settings.seed, settings.effort, settings.steps or 0)
        super().__init__(config, trainer, storage)

    @cached_property
    def agent(self) -> Player:  # type: ignore[override]
        return Player(self.trainer.learner.network, self.game.simulations)

    @property
    def model(self) -> None:
        return None

    def _refuse(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise SettingsError(
            f"this is a run of {self.game.rules}: the given rules are its model, and it learns "
            "from self-play, not from real steps"
        )

    ask = tell = improve = estimate = plan = _refuse
    transitions = property(_refuse)

    def save(self) -> None:
        arrays = dict(snapshots.snapshot(self.trainer, "trainer"))
        arrays.update(snapshots.snapshot(self.seconds, "seconds"))
        self.storage.write_checkpoint(arrays, 0, 0)

    def play_on(self, callback: Callback | None) -> None:
        def examine(seeds: range) -> Evaluation:
            return match(self.agent, self.game.opponent, seeds)

        tables = Tables(self.trainer.rules)
        drive(self, tables, examine if self.settings.eval_episodes else None, True, callback)


def train_game(
    name: str,
    settings: Settings,
    data: Any,
    out: Folder | None,
    callback: Callback | None,
    simulations: int | None,
    opponent: str | None,
) -> GameRun:
    """Check all that can be checked, make the folder, study any recorded games, and play."""
    rules = Rules(name, settings.env_kwargs)
    settings = _settle(settings, rules)
    game = Game(
        rules=rules.name,
        simulations=SIMULATIONS if simulations is None else simulations,
        opponent=OPPONENT if opponent is None else opponent,
    )
    _check(game)
    examples, recorded = (None, 0) if data is None else read_games(data, rules)
    config = Config.new(
        rules.spaces,
        settings,
        env=f"{rules.name} against {game.opponent}" if settings.eval_episodes else rules.name,
        env_id=rules.name,
        game=replace(game, recorded=recorded),
    )
    run = GameRun(config, rules, RunFolder.create(out, config, logged=np.zeros(0)))
    with finishing(run):
        log.info("agent %s on %s, saving to %s", AGENT_NAME, config.env, run.folder)
        log.info("the given rules are the model: none is learned, and steps are moves of self-play")
        if examples:
            log.info("learning from %s recorded games", f"{recorded:,}")
            with run.learning():
                run.trainer.study(examples, recorded)
            run.save()
        run.play_on(callback)
    return run


def load_game(storage: RunFolder, saved: Saved) -> GameRun:
    game = saved.config.game
    assert game is not None
    _check(game)
    run = GameRun(saved.config, Rules(game.rules), storage)
    if saved.checkpoint is not None:
        with storage.reading(AGENT):
            snapshots.restore(run.trainer, "trainer", saved.checkpoint)
            run.seconds = max(run.seconds, float(saved.checkpoint["seconds"]))
    elif game.recorded:
        raise RunError(f"{storage.path} stopped before it had learned from its recorded games")
    return run


def resume_game(storage: RunFolder, steps: int | None, callback: Callback | None) -> GameRun:
    storage.lock()  # before reading, so that no other process can play on meanwhile
    try:
        saved = storage.read()
        config = replace(saved.config, settings=replace(saved.config.settings, steps=steps))
        run = load_game(storage, saved._replace(config=config))
        check_total(steps, run.steps)
        storage.write_config(config)
    except BaseException:
        storage.close()
        raise
    with finishing(run):
        run.play_on(callback)
    return run


def _settle(settings: Settings, rules: Rules) -> Settings:
    """Refuse the settings that mean nothing here, and fill in those that were left open."""
    if settings.agent not in ("auto", "tree-search", AGENT_NAME):
        raise SettingsError(f"a game is learned by {AGENT_NAME}, not by {settings.agent}")
    if settings.device == "cuda":
        raise SettingsError("games are learned on the CPU: leave device out")
    plain = Settings(agent=settings.agent, device=settings.device)
    names = [entry.name for entry in fields(Settings) if entry.name not in _APPLICABLE]
    refuse(GAME, **{n: True for n in names if getattr(settings, n) != getattr(plain, n)})
    steps, every = settings.steps, settings.eval_every
    steps = min(MOVES_PER_PLY * rules.longest, MOST_MOVES) if steps is None else steps
    if every is None and settings.eval_episodes:
        every = max(1, steps // EVALUATIONS)
    # The rules' own name holds every parameter from here on.
    return replace(
        settings, agent=AGENT_NAME, steps=steps, eval_every=every, env_kwargs={}, device="cpu"
    )


def _check(game: Game) -> None:
    check_simulations(game.simulations)
    rollouts_of(game.opponent)
