"""The one loop: gather real steps, fit the model, improve the policy in it, evaluate."""

from collections.abc import Iterator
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


def loop(
    trainer: Trainer, env: gym.Env, budget: int, seed: int, eval_every: int | None, shared: bool
) -> Iterator[Pause]:
    """Take real steps up to `budget`, pausing after each round and for each evaluation.

    An environment that is `shared` with evaluation is only given up between episodes.
    """
    evaluation_owed = False
    with Shield().installed() as shield:
        while trainer.steps < budget:
            if not trainer.in_episode:
                observation, info = env.reset(seed=episode_seed(seed, trainer.steps))
            action = trainer.ask(observation, info)
            with shield:
                observation, reward, terminated, truncated, info = env.step(action)
                trainer.tell(observation, reward, terminated, truncated, info)

            if improved := trainer.round_is_over(budget):
                trainer.improve()

            last = trainer.steps == budget
            evaluation_owed |= trainer.steps % eval_every == 0 if eval_every else improved
            evaluate = last or (evaluation_owed and not (shared and trainer.in_episode))
            if improved or evaluate:
                yield Pause(improved, evaluate)
            evaluation_owed &= not evaluate


def episode_seed(seed: int, steps: int) -> int:
    """Each episode has its own seed, so that neither an evaluation nor a restart shifts the rest.

    They lie above the seeds that evaluation uses.
    """
    return 2**30 + int(np.random.SeedSequence([seed, steps]).generate_state(1)[0]) % 2**30
