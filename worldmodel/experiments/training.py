"""Training on an environment: `train` and `resume`."""

import logging
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Any

from gymnasium.wrappers import TransformReward

from worldmodel.core.networks import one_thread
from worldmodel.core.spaces import Spaces
from worldmodel.errors import SettingsError
from worldmodel.experiments.agents import AgentSpec
from worldmodel.experiments.curves import Point, reason_to_stop
from worldmodel.experiments.environments import Capped, EnvSource, name_of, opened
from worldmodel.experiments.evaluation import FIRST_SEED, Evaluator
from worldmodel.experiments.folders import RunFolder
from worldmodel.experiments.opening import Folder, create, open_saved
from worldmodel.experiments.run import Run
from worldmodel.experiments.settings import MOST_STEPS, Settings, validate
from worldmodel.loop import loop

log = logging.getLogger(__name__)

Callback = Callable[[Point], object]


def train(
    env: EnvSource,
    agent: AgentSpec = "auto",
    *,
    out: Folder | None = None,
    eval_env: EnvSource | None = None,
    callback: Callback | None = None,
    **settings: Any,
) -> Run:
    """Gather real steps, fit a model, improve the policy in it, evaluate, and repeat.

    Args:
        env: an id, an environment, or a function that makes one.
        agent: a name such as "neural+mpc" or "dqn", or classes of your own.
        out: the run's folder. Without it, a fresh one under `runs/`.
        eval_env: a cheaper twin to evaluate on.
        callback: called with a `Point` after each round and each evaluation.
        settings: any of `Settings`, such as `steps`, `seed`, `gamma` and `eval_episodes`.
    """
    chosen = validate(Settings, settings)
    if chosen.steps == 0:
        raise SettingsError("steps must be at least 1")
    with ExitStack() as stack:
        real, twin = _open_envs(stack, env, eval_env, chosen)
        spaces = Spaces(real.observation_space, real.action_space)
        spaces.check(twin or real)
        if chosen.target is None:
            chosen = replace(chosen, target=real.threshold)
        run = create(
            spaces, agent, chosen, out, name_of(env), env if isinstance(env, str) else None
        )
        with run:
            _drive(run, real, twin, callback)
    return run


def resume(
    folder: Folder,
    steps: int | None = None,
    *,
    env: EnvSource | None = None,
    agent: AgentSpec | None = None,
    eval_env: EnvSource | None = None,
    callback: Callback | None = None,
) -> Run:
    """Go on with a saved run, up to a new total of `steps` or else the one that it was given.

    Give `env` unless the run was started from a plain id: no folder can make us import a module.
    """
    storage = RunFolder(folder)
    config = storage.read_config()
    steps = config.settings.steps if steps is None else validate(Settings, {"steps": steps}).steps
    with ExitStack() as stack:
        real, twin = _open_envs(stack, env or config.plain_env_id(), eval_env, config.settings)
        run = stack.enter_context(open_saved(storage, agent, writable=True))
        for each in real, twin or real:
            run.spaces.check(each)
        run.set_budget(steps)
        _drive(run, real, twin, callback)
    return run


def _open_envs(
    stack: ExitStack, env: EnvSource, eval_env: EnvSource | None, settings: Settings
) -> tuple[Capped, Capped | None]:
    """The environment to learn on, and the one to evaluate on, which may be the same."""
    real = stack.enter_context(opened(env, settings.env_kwargs, settings.episode_cap))
    if not settings.eval_episodes:
        return real, None
    kwargs = settings.env_kwargs if eval_env is None else None
    twin = stack.enter_context(opened(eval_env or env, kwargs, settings.episode_cap))
    return real, real if twin.source.unwrapped is real.source.unwrapped else twin


def _drive(run: Run, real: Capped, twin: Capped | None, callback: Callback | None) -> None:
    settings, evaluator = run.settings, Evaluator(twin) if twin else None
    env = TransformReward(real, lambda _: 0.0) if settings.reward_free else real
    budget, seeds = (
        settings.steps or MOST_STEPS,
        range(FIRST_SEED, FIRST_SEED + settings.eval_episodes),
    )
    pauses = loop(run.trainer, env, budget, settings.seed, settings.eval_every, twin is real)
    with closing(pauses), one_thread():
        since = time.process_time()
        for pause in pauses:
            if pause.improved:
                run.save()
            run.seconds += time.process_time() - since
            if pause.evaluate:
                run.mark(evaluator(run.trainer.policy, seeds) if evaluator else None)
            if callback:
                callback(run.curve[-1] if pause.evaluate else run.point())
            if pause.evaluate and settings.steps is None:
                run.stopped = reason_to_stop(run.curve, settings.target)
            if run.stopped:
                break
            since = time.process_time()
    limit = "budget" if settings.steps else "cap"
    run.stopped = run.stopped or f"reached the {limit} of {budget:,} steps"
    log.info(
        "%s: %s real steps for learning, %s for evaluation",
        run.stopped,
        f"{run.steps:,}",
        f"{run.eval_steps:,}",
    )
