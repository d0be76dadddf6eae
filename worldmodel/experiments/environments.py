"""From whatever names an environment to one that can be stepped."""

import importlib.util
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import gymnasium as gym
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array, iterate

import worldmodel.envs  # noqa: F401  (registers the built-in tasks)
from worldmodel.errors import EnvError, MissingExtraError, suggest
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
    try:
        env = _Single(made) if isinstance(made, VectorEnv) else made
        yield Capped(env, cap or (made.spec and made.spec.max_episode_steps) or EPISODE_CAP, made)
    finally:
        if made is not source:
            made.close()


class Capped(gym.Wrapper):
    def __init__(self, env: gym.Env, cap: int, source: gym.Env | VectorEnv) -> None:
        super().__init__(env)
        self.cap, self.source, self._steps = cap, source, 0

    @property
    def threshold(self) -> float | None:
        spec = self.source.unwrapped.spec
        return spec.reward_threshold if spec else None

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, Any]:
        self._steps = 0
        return _parts(self.env.reset(seed=seed), "reset", "observation", "info")

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, Any]:
        names = "observation", "reward", "terminated", "truncated", "info"
        observation, reward, terminated, truncated, info = _parts(
            self.env.step(action), "step", *names
        )
        self._steps += 1
        return (
            observation,
            reward,
            bool(terminated),
            bool(truncated) or self._steps >= self.cap,
            info,
        )


def _parts(returned: Any, method: str, *names: str) -> Any:
    if isinstance(returned, tuple | list) and len(returned) == len(names):
        if returned[-1] is None or isinstance(returned[-1], Mapping):
            return returned
    raise EnvError(f"{method} must return ({', '.join(names)}), as in Gymnasium 1.x")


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
        actions = concatenate(self.action_space, [action], create_empty_array(self.action_space))
        observations, rewards, terminated, truncated, infos = self._vector.step(actions)
        observation, info = self._only(observations, infos)
        if self._vector.metadata.get("autoreset_mode") == AutoresetMode.SAME_STEP:
            observation = infos.get("final_obs", [observation])[0]
        return observation, rewards[0], terminated[0], truncated[0], info


def _make(source: Any, kwargs: dict[str, Any]) -> gym.Env | VectorEnv:
    name = name_of(source)
    try:
        if isinstance(source, str) and ".py:" in source:
            env = _from_file(source)(**kwargs)
        elif isinstance(source, str):
            env = gym.make(source, **{"disable_env_checker": True, **kwargs})
        else:
            env = source(**kwargs)
    except gym.error.DependencyNotInstalled as error:
        extra = next((extra for extra in ("box2d", "mujoco") if extra in str(error).lower()), None)
        raise (MissingExtraError(extra, extra) if extra else EnvError(str(error))) from error
    except (gym.error.Error, ImportError, OSError, SyntaxError, TypeError, ValueError) as error:
        raise EnvError(f"cannot make {name}: {error}") from error
    if not is_instance(env):
        raise EnvError(f"{name} made a {type(env).__name__}, which is not a gymnasium.Env")
    return env


def _from_file(source: str) -> Callable[..., Any]:
    file, _, name = source.rpartition(":")
    path = Path(file).expanduser().resolve()
    spec = importlib.util.spec_from_file_location(f"_worldmodel_env_{path.stem}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    if str(path.parent) not in sys.path:  # so that it finds its neighbours, as a script would
        sys.path.append(str(path.parent))
    spec.loader.exec_module(module)
    if not callable(getattr(module, name, None)):
        makers = [key for key, value in vars(module).items() if callable(value)]
        raise EnvError(f"{file} has no class or function {name!r}: {suggest(name, makers)}")
    return getattr(module, name)
