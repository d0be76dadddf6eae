"""An open run through the loop to its end, with its checkpoints, evaluations and curve."""

import logging
import math
import shlex
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

import gymnasium as gym

from worldmodel.core.networks import one_thread
from worldmodel.experiments.curves import Point, reason_to_stop
from worldmodel.experiments.evaluation import FIRST_SEED, Evaluation
from worldmodel.experiments.run import Run
from worldmodel.experiments.settings import MOST_STEPS
from worldmodel.loop import Pause, Schedule, loop

log = logging.getLogger(__name__)

Callback = Callable[[Point], object]
Examiner = Callable[[range], Evaluation]
"""Evaluates the run's agent as it stands, with the given seeds."""


@contextmanager
def finishing(run: Run) -> Iterator[None]:
    """Close the run afterwards, and say how it ended or else how to go on with it."""
    with closing(run.storage), _noting_the_way_back(run), one_thread():
        yield
    steps = f"{run.steps:,} {run.unit}", f"{run.eval_steps:,}"
    log.info("%s: %s for learning, %s for evaluation", run.stopped, *steps)


def drive(
    run: Run, env: gym.Env, examine: Examiner | None, shared: bool, callback: Callback | None
) -> None:
    """If evaluation is `shared` with learning, it waits for the end of an episode."""
    settings = run.settings
    budget = MOST_STEPS if settings.steps is None else settings.steps
    seeds = range(FIRST_SEED, FIRST_SEED + settings.eval_episodes)
    latest = max((point.steps for point in run.curve if point.returns or not examine), default=-1)
    schedule = Schedule(settings.eval_every, latest, shared)
    pauses = loop(run.trainer, env, budget, settings.seed, schedule)

    def advance() -> Pause | None:
        if settings.steps is None and (reason := reason_to_stop(run.curve, settings.target)):
            run.stopped = reason
            run.save()  # the agent that was evaluated, even in the middle of a round
            return None
        with run.learning():
            return next(pauses, None)

    saved_at = -math.inf
    with closing(pauses):
        while pause := advance():
            # A brief round is cheaper to relive than to save, unless an evaluation rests on it.
            # Those of a game rest only on the round that has just ended.
            needed = run.steps >= budget or (examine and (pause.evaluate or not run.config.game))
            brief = not needed and run.seconds < saved_at + run.brief_seconds
            if not brief and (pause.improved or not run.storage.has_checkpoint):
                run.save()
                saved_at = run.seconds
            if pause.evaluate:
                run.mark(examine(seeds) if examine else None, not brief)
            if callback:
                callback(run.curve[-1] if pause.evaluate else run.point())
    limit = f"reached the {'budget' if settings.steps else 'cap'} of {budget:,} steps"
    run.stopped = run.stopped or (limit if budget else "learned from the logged steps")


@contextmanager
def _noting_the_way_back(run: Run) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        config, words = run.config, ["worldmodel", "resume", str(run.folder)]
        for flag, source in ("--env", config.env_id), ("--eval-env", config.eval_env_id):
            words += [flag, source] if source and ":" in source else []
        way = shlex.join(words)
        if config.env_id is None and run.settings.steps != 0:
            way = f"wm.resume({str(run.folder)!r}, env=...)"
        error.add_note(f"The run is saved. Go on with: {way}")
        raise
