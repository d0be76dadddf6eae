"""Training on an environment, on logged data, on both, or on a game: `train` and `resume`."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from worldmodel.core.spaces import Spaces
from worldmodel.data.columns import Roles
from worldmodel.errors import SettingsError
from worldmodel.experiments.agents import AgentSpec
from worldmodel.experiments.driving import Callback, drive, finishing
from worldmodel.experiments.environments import Capped, EnvSource, is_instance, name_of, opened
from worldmodel.experiments.evaluation import Evaluator
from worldmodel.experiments.folders import Folder, RunFolder
from worldmodel.experiments.game_runs import resume_game, train_game
from worldmodel.experiments.logged import DataSource, read_data
from worldmodel.experiments.opening import catch_up, create, take_over
from worldmodel.experiments.run import Run
from worldmodel.experiments.settings import GAME, NO_GAME, Settings, refuse, validate
from worldmodel.games.names import names_a_game


class _Envs(NamedTuple):
    real: Capped | None
    twin: Capped | None
    """The one to evaluate on, which may be `real` itself."""


def train(
    env: EnvSource | None = None,
    agent: AgentSpec = "auto",
    *,
    data: DataSource | None = None,
    columns: Roles | None = None,
    observation_space: gym.Space | None = None,
    action_space: gym.Space | None = None,
    out: Folder | None = None,
    eval_env: EnvSource | None = None,
    callback: Callback | None = None,
    simulations: int | None = None,
    opponent: str | None = None,
    **settings: Any,
) -> Run:
    """Gather real steps, fit a model, improve the policy in it, evaluate, and repeat.

    Args:
        env: an id, an environment, or a function that makes one. Or one of OpenSpiel's games,
            such as "connect_four", which is learned by self-play.
        agent: a name such as "neural+mpc" or "dqn", or classes of your own.
        data: transitions to start from: a CSV or `.npz` file, arrays by name, a Minari dataset
            or an earlier run. With no `env`, or with `steps=0`, they are all that is learned from.
            For a game: recorded games, as a text file or lists of moves.
        columns: which columns of `data` play which role, where their names do not say.
        observation_space: that of `data`, where there is no environment to give it.
        action_space: likewise. Without them, the spaces are inferred.
        out: the run's folder. Without it, a fresh one under `runs/`.
        eval_env: a cheaper twin to evaluate on.
        callback: called with a `Point` after each round and each evaluation.
        simulations: for a game, the size of the search for each move of a match.
        opponent: for a game, whom its matches are against: "random", or "mcts:N".
        settings: any of `Settings`, such as `steps`, `seed`, `gamma` and `eval_episodes`.
    """
    chosen = validate(Settings, settings)
    if env is None and (data is None or chosen.steps):
        raise SettingsError("give an env to take real steps in, or else data and no steps")
    if data is None and chosen.steps == 0:
        raise SettingsError("steps must be at least 1, unless there is data to learn from")
    if names_a_game(env):
        refuse(GAME, observation_space=observation_space, action_space=action_space)
        refuse(GAME, columns=columns or None, eval_env=eval_env)
        chosen = replace(chosen, agent=str(agent))
        return train_game(env, chosen, data, out, callback, simulations, opponent)
    refuse(NO_GAME, simulations=simulations, opponent=opponent)
    with ExitStack() as stack:
        envs = _open_envs(stack, env, eval_env, chosen)
        if known := envs.real or envs.twin:
            if observation_space is not None or action_space is not None:
                raise SettingsError("the environment gives the spaces: pass neither")
            own = Spaces.of(known)
            observation_space, action_space = own.observation_space, own.action_space
            if chosen.target is None:
                chosen = replace(chosen, target=known.threshold)
        spaces, logged = read_data(data, columns, observation_space, action_space)
        _check_spaces(spaces, envs)
        run = create(
            spaces,
            logged,
            agent,
            replace(chosen, steps=0) if env is None else chosen,
            out,
            env="logged-data" if env is None else name_of(env),
            env_id=env if isinstance(env, str) else None,
            eval_env=None if eval_env is None else name_of(eval_env),
            eval_env_id=eval_env if isinstance(eval_env, str) else None,
        )
        _drive(run, logged, envs, callback)
    return run


def resume(
    folder: Folder,
    steps: int | None = None,
    *,
    env: EnvSource | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    agent: AgentSpec | None = None,
    eval_env: EnvSource | None = None,
    callback: Callback | None = None,
) -> Run:
    """Go on with a saved run, up to a new total of `steps` or else the one that it was given.

    Give `env` unless the run was started from a plain id: no folder can make us import a module.
    """
    storage = RunFolder(folder)
    saved = storage.read()
    config = saved.config
    steps = config.settings.steps if steps is None else validate(Settings, {"steps": steps}).steps
    if config.game:
        refuse(GAME, env=env, env_kwargs=env_kwargs or None, agent=agent, eval_env=eval_env)
        return resume_game(storage, steps, callback)
    if env is None and (steps != 0 or config.env_id):
        env = config.plain_env_id()
    if eval_env is None and config.settings.eval_episodes:
        eval_env = config.plain_eval_env_id()
    kwargs = dict(env_kwargs or {})
    if env is not None and not is_instance(env):
        kwargs = config.env_kwargs(kwargs)
        config = config.with_kwargs(kwargs)
    # What was named this time is what the next resume goes on with.
    if isinstance(env, str):
        config = replace(config, env=env, env_id=env)
    if isinstance(eval_env, str):
        config = replace(config, eval_env=eval_env, eval_env_id=eval_env)
    with ExitStack() as stack:
        envs = _open_envs(stack, env, eval_env, replace(config.settings, env_kwargs=kwargs))
        _check_spaces(saved.spaces, envs)
        run = take_over(storage, saved._replace(config=config), agent, steps)
        _drive(run, saved.records, envs, callback)
    return run


def _open_envs(
    stack: ExitStack, env: EnvSource | None, eval_env: EnvSource | None, settings: Settings
) -> _Envs:
    def enter(source: EnvSource | None, kwargs: Mapping[str, Any] | None) -> Capped | None:
        if source is None:
            return None
        return stack.enter_context(opened(source, kwargs, settings.episode_cap))

    real = enter(env, settings.env_kwargs)
    if not settings.eval_episodes:
        return _Envs(real, None)
    twin = enter(env, settings.env_kwargs) if eval_env is None else enter(eval_env, None)
    if real and twin and twin.source.unwrapped is real.source.unwrapped:
        real.borrowed = twin.borrowed = True  # what a function gives twice, it did not make
    return _Envs(real, twin)


def _check_spaces(spaces: Spaces, envs: _Envs) -> None:
    for env in filter(None, envs):
        spaces.check(env)


def _drive(run: Run, records: np.ndarray, envs: _Envs, callback: Callback | None) -> None:
    """Take an open run to its end, and close it."""
    real, twin = envs
    shared = bool(real and twin and real.source.unwrapped is twin.source.unwrapped)
    with finishing(run):
        catch_up(run, records)
        evaluator = Evaluator(twin) if twin else None
        examine = (lambda seeds: evaluator(run.trainer.policy, seeds)) if evaluator else None
        drive(run, real or gym.Env(), examine, shared, callback)
