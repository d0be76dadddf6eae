"""From whatever names an environment to one that can be stepped."""

import importlib.util
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import gymnasium as gym
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array, iterate

from worldmodel.envs import suites
from worldmodel.errors import RAISED_BY_ENV, EnvError, MissingExtraError, WorldModelError, suggest
from worldmodel.experiments.settings import EPISODE_CAP

EnvSource = str | gym.Env | VectorEnv | Callable[..., gym.Env]
"""An id, `module:Name-v0`, `file.py:Name`, an environment, or a function that makes one."""


def is_instance(source: EnvSource) -> bool:
    return isinstance(source, gym.Env | VectorEnv)


def name_of(source: EnvSource) -> str:
    if isinstance(source, str):
        return source
    if isinstance(source, gym.Env | VectorEnv):
        return source.spec.id if source.spec else type(source.unwrapped).__name__
    maker = getattr(source, "func", source)
    return getattr(maker, "__name__", type(maker).__name__).strip("<>")


@contextmanager
def opened(
    source: EnvSource, kwargs: Mapping[str, Any] | None = None, cap: int | None = None
) -> Iterator["Capped"]:
    """The environment, with an end to every episode. Only one that is made here is closed."""
    if is_instance(source) and kwargs:
        raise EnvError("env_kwargs cannot apply to an environment that is already made")
    made: Any = source if is_instance(source) else _make(source, dict(kwargs or {}))
    env = Capped(made, cap, borrowed=made is source)
    try:
        yield env
    finally:
        if not env.borrowed:
            made.close()


class Capped(gym.Wrapper):
    """Ends every episode, checks the form of what comes back, and marks what is raised."""

    def __init__(self, source: gym.Env | VectorEnv, cap: int | None, borrowed: bool) -> None:
        super().__init__(_Single(source) if isinstance(source, VectorEnv) else source)
        self.source, self.borrowed, self._steps = source, borrowed, 0
        self.cap = cap or _time_limit(source) or EPISODE_CAP

    @property
    def threshold(self) -> float | None:
        spec = self.source.unwrapped.spec
        return spec.reward_threshold if spec else None

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, Any]:
        self._steps = 0
        return self._call("reset", ("observation", "info"), seed=seed)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, Any]:
        parts = "observation", "reward", "terminated", "truncated", "info"
        observation, reward, terminated, truncated, info = self._call("step", parts, action)
        self._steps += 1
        cut = bool(truncated) or self._steps >= self.cap
        return observation, reward, bool(terminated), cut, info

    def _call(self, method: str, parts: tuple[str, ...], *args: Any, **kwargs: Any) -> Any:
        try:
            returned = getattr(self.env, method)(*args, **kwargs)
        except Exception as error:
            error.add_note(RAISED_BY_ENV)
            raise
        complete = isinstance(returned, tuple | list) and len(returned) == len(parts)
        if not (complete and isinstance(returned[-1], Mapping | None)):
            raise EnvError(f"{method} must return ({', '.join(parts)}), as in Gymnasium 1.x")
        return returned


def _time_limit(env: gym.Env | VectorEnv) -> int | None:
    """The limit that the environment states, in its spec or in a `TimeLimit` around it."""
    if env.spec and env.spec.max_episode_steps:
        return env.spec.max_episode_steps
    while isinstance(env, gym.Wrapper):
        if isinstance(env, gym.wrappers.TimeLimit):
            return env._max_episode_steps
        env = env.env
    return None


class _Single(gym.Env):
    """A vector of one environment. It is reset by hand, so autoreset never makes up a step."""

    def __init__(self, vector: VectorEnv) -> None:
        if vector.num_envs != 1:
            raise EnvError(
                f"real steps are taken one at a time, and this is a vector of {vector.num_envs} "
                "environments: pass one of them, or a function that makes one"
            )
        self._vector, self.spec = vector, vector.spec
        self.observation_space = vector.single_observation_space
        self.action_space = vector.single_action_space

    def _only(self, observations: Any, infos: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        info = {"action_mask": infos["action_mask"][0]} if "action_mask" in infos else {}
        return next(iterate(self._vector.observation_space, observations)), info

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        return self._only(*self._vector.reset(seed=seed))

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        empty: Any = create_empty_array(self.action_space)
        actions = concatenate(self.action_space, [action], empty)
        observations, rewards, terminated, truncated, infos = self._vector.step(actions)
        observation, info = self._only(observations, infos)
        if self._vector.metadata.get("autoreset_mode") == AutoresetMode.SAME_STEP:
            observation = infos.get("final_obs", [observation])[0]
        return observation, rewards[0], terminated[0], truncated[0], info


def _make(source: Any, kwargs: dict[str, Any]) -> gym.Env | VectorEnv:
    if not (isinstance(source, str) or callable(source)):
        kind = type(source).__name__
        raise EnvError(f"an environment is an id, a gymnasium.Env or a function, not a {kind}")
    try:
        env = (_maker(source) if isinstance(source, str) else source)(**kwargs)
    except WorldModelError:
        raise
    except gym.error.DependencyNotInstalled as error:
        extra = next((extra for extra in ("box2d", "mujoco") if extra in str(error).lower()), None)
        raise (MissingExtraError(extra, extra) if extra else EnvError(str(error))) from error
    except Exception as error:
        raise EnvError(f"cannot make {name_of(source)}: {type(error).__name__}: {error}") from error
    if not is_instance(env):
        kind = type(env).__name__
        raise EnvError(f"{name_of(source)} made a {kind}, which is not a gymnasium.Env")
    return env


def _maker(source: str) -> Callable[..., Any]:
    """What makes `Name-v0`, or a name from a module or file: an id, a class or a function."""
    home, _, name = source.rpartition(":")
    if source.endswith(".py"):
        raise EnvError(f"name the class or function too, as in {source}:MyEnv")
    module = _import(home) if home else None
    if module and callable(getattr(module, name, None)):
        return getattr(module, name)
    if module and name.isidentifier() and name not in gym.registry:
        makers = [key for key, value in vars(module).items() if callable(value)]
        raise EnvError(f"{home} has no class or function {name!r}: {suggest(name, makers)}")
    return partial(suites.make, name)


def _import(home: str) -> ModuleType:
    path = Path(home).expanduser().resolve() if home.endswith(".py") else None
    # A file finds its neighbours, and a module in the current folder is found, as by a script.
    if (folder := str(path.parent if path else Path.cwd())) not in sys.path:
        sys.path.append(folder)
    return _run_file(path) if path else importlib.import_module(home)


def _run_file(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(f"_worldmodel_env_{path.stem}", path)
    assert spec and spec.loader
    known = sys.modules.get(spec.name)
    if known and known.__file__ == str(path):  # it may hold a connection, so it runs only once
        return known
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[spec.name]
        raise
    return module
