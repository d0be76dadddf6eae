"""One episode as a video."""

from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import gymnasium as gym

from worldmodel.errors import EnvError, MissingExtraError, SettingsError, import_extra
from worldmodel.experiments.environments import EnvSource, is_instance, name_of, opened
from worldmodel.experiments.evaluation import FIRST_SEED, Evaluation, evaluate
from worldmodel.experiments.run import Run
from worldmodel.reports.figures import writing

MOST_FRAMES = 1000


def record(
    run: Run,
    out: str | PathLike[str],
    env: EnvSource | None = None,
    *,
    seed: int = FIRST_SEED,
    env_kwargs: Mapping[str, Any] | None = None,
) -> Evaluation:
    """Film one greedy episode, or its first 1,000 steps, into a .gif or .mp4 file."""
    path = Path(out).expanduser()
    if path.suffix.lower() not in (".gif", ".mp4"):
        raise SettingsError(f"{path} must end in .gif or .mp4")
    imageio = import_extra("imageio.v2", "video")
    import_extra("imageio_ffmpeg", "video")
    env, settings = env or run.config.plain_env_id(), run.settings
    drawn = {**(env_kwargs or {}), "render_mode": "rgb_array"}
    kwargs = None if is_instance(env) else run.config.env_kwargs(drawn)
    with opened(env, kwargs, settings.episode_cap) as real, writing(path):
        modes = real.metadata.get("render_modes", ())
        if real.render_mode != "rgb_array" or "rgb_array" not in modes:
            raise EnvError(f"{name_of(env)} gives no pictures: it needs render_mode='rgb_array'")
        rate = real.metadata.get("render_fps", 30)
        gif = {"duration": max(20, 1000 / rate), "loop": 0}  # viewers slow down anything faster
        options = gif if path.suffix.lower() == ".gif" else {"fps": rate, "macro_block_size": 2}
        with imageio.get_writer(path, **options) as film:
            filmed = _Filmed(real, film.append_data)
            return evaluate(run.agent, filmed, 1, seed=seed, episode_cap=min(real.cap, MOST_FRAMES))


class _Filmed(gym.Wrapper):
    def __init__(self, env: gym.Env, keep: Callable[[Any], None]) -> None:
        super().__init__(env)
        self._keep = keep

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        return self._shoot(self.env.reset(seed=seed))

    def step(self, action: Any) -> Any:
        return self._shoot(self.env.step(action))

    def _shoot(self, outcome: Any) -> Any:
        try:
            self._keep(self.env.render())
        except gym.error.DependencyNotInstalled as error:
            raise MissingExtraError("the environment's renderer", "video") from error
        return outcome
