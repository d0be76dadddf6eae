"""The one loop: gather real steps, fit the model, improve the policy in it, evaluate."""

from collections.abc import Generator
from typing import NamedTuple

import gymnasium as gym
import numpy as np

from worldmodel.core.interrupts import Shield
from worldmodel.core.trainer import Trainer


class Pause(NamedTuple):
    improved: bool
    """A round has just ended."""
    evaluate: bool
    """It is the turn of an evaluation."""


class Schedule(NamedTuple):
    """When to evaluate."""

    every: int | None
    """Real steps between evaluations. None follows each round."""
    latest: int
    """The step of the last evaluation so far, or -1."""
    shared: bool
    """Evaluation needs the same environment, which is only given up between episodes."""


def loop(
    trainer: Trainer, env: gym.Env, budget: int, seed: int, schedule: Schedule
) -> Generator[Pause, None, None]:
    """Take real steps up to `budget`, pausing after each round and for each evaluation.

    What is due is worked out before each step, so a resumed run first does what it still owed.
    """
    every, evaluated, shared = schedule
    with Shield().installed() as shield:
        while True:
            if improved := trainer.round_is_over(budget):
                trainer.improve()

            steps, last = trainer.steps, trainer.steps >= budget
            due = steps if last else steps - steps % every if every else trainer.steps_learned
            owed = due > evaluated and (due > 0 or trainer.logged > 0)
            if evaluate := owed and (last or not (shared and trainer.in_episode)):
                evaluated = steps
            if improved or evaluate:
                yield Pause(improved, evaluate)
            if last:
                return

            if not trainer.in_episode:
                observation, info = env.reset(seed=episode_seed(seed, steps))
            action = trainer.ask(observation, info)
            with shield:
                observation, reward, terminated, truncated, info = env.step(action)
                trainer.tell(observation, reward, terminated, truncated, info)


def episode_seed(seed: int, steps: int) -> int:
    """Each episode has its own seed, so that neither an evaluation nor a restart shifts the rest.

    They lie above the seeds that evaluation uses.
    """
    return 2**30 + int(np.random.SeedSequence([seed, steps]).generate_state(1)[0]) % 2**30
