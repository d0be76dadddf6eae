"""`inspect`: can this model be trusted? It is tried on steps that it was never fitted to."""

from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter
from os import PathLike
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from worldmodel.core.history import History
from worldmodel.core.networks import one_thread
from worldmodel.core.protocols import Model
from worldmodel.core.replay import Replay
from worldmodel.core.spaces import Spaces
from worldmodel.core.trainer import ROUND_GROWTH, SHORTEST_ROUND, read_reward
from worldmodel.core.transitions import Transitions, record_type
from worldmodel.errors import RunError, SettingsError
from worldmodel.experiments.environments import EnvSource, is_instance, opened
from worldmodel.experiments.estimates import estimate
from worldmodel.experiments.opening import load
from worldmodel.experiments.run import Run
from worldmodel.models.dream import WorldModel
from worldmodel.reports.figures import Picture, picture_path, save
from worldmodel.reports.films import Film
from worldmodel.reports.forecasts import Forecasts, forecast
from worldmodel.reports.inspection_plots import inspection_figure

FIRST_SEED = 20_000
"""Apart from the seeds of learning and of evaluation."""
FITTED_SHARE = 0.8
LONGEST_HORIZON = 1000


@dataclass(frozen=True, repr=False)
class Inspection:
    title: str
    evidence: str
    """Where the unseen steps came from, in words."""
    real_steps: int
    """What gathering them cost."""
    columns: list[str]
    forecasts: Forecasts
    real_returns: tuple[float, ...]
    imagined_returns: tuple[float, ...]
    film: Film | None
    """Real and imagined frames, where observations have them."""

    def save(self, out: str | PathLike[str]) -> None:
        """The picture as a .png, .svg or .pdf file, or the film as a .gif."""
        path = _destination(out, self.film is not None)
        if self.film and path.suffix.lower() == ".gif":
            self.film.save(path)
        else:
            save(self.figure, path)

    @cached_property
    def figure(self) -> Picture:
        return inspection_figure(self)

    def _repr_png_(self) -> bytes:
        return self.figure._repr_png_()

    def __repr__(self) -> str:
        errors, still = self.forecasts.errors()
        if self.film:
            check = f"repeating the last frame: {still[0]:.2g}, and {still[-1]:.2g}"
        else:
            [covered] = self.forecasts.coverage(1, np.array([0.9]))
            check = f"its 90% intervals hold {covered:.0%} of the real next values"
        real = f"{np.mean(self.real_returns):.4g}" if self.real_returns else "never measured"
        return (
            f"{self.title}, {self.evidence}\n"
            f"error (0 is perfect, 1 a blind guess): {errors[0]:.2g} one step ahead, "
            f"{errors[-1]:.2g} after {len(errors)}\n"
            f"{check}\n"
            f"the agent's return: {np.mean(self.imagined_returns):.4g} imagined, {real} in reality"
        )


def inspect(
    run: Run | str | PathLike[str],
    env: EnvSource | None = None,
    *,
    episodes: int = 5,
    horizon: int = 30,
    out: str | PathLike[str] | None = None,
) -> Inspection:
    """Set what a run's model imagines against what really happens.

    Args:
        run: a run, or its folder. Nothing in it is changed.
        env: where to play fresh episodes. By default the run's own, if that has a plain id.
        episodes: how many. With 0, or with no environment, no real step is taken: a new model
            is fitted to the earlier steps of the run, and tried on the later ones.
        horizon: how many steps to imagine ahead.
        out: a .png, .svg or .pdf file for the picture. Where observations are grids or
            pictures, a .gif shows real and imagined play side by side.
    """
    if episodes < 0 or not 1 <= horizon <= LONGEST_HORIZON:
        raise SettingsError(f"episodes is at least 0, and horizon from 1 to {LONGEST_HORIZON:,}")
    run = run if isinstance(run, Run) else load(run)
    if (model := run.model) is None:
        raise SettingsError(f"this run of {run.settings.agent} has no model to inspect")
    frame = run.spaces.observations.layout.frame
    if out is not None:
        _destination(out, frame is not None)
    try:
        env = env or run.config.plain_env_id()
    except RunError:
        episodes = 0
    with one_thread():
        if env and episodes:
            core, fitted = model.core, model.data
            unseen, cap = _play(run, model, env, episodes)
            cost, starts = len(unseen.reward), np.flatnonzero(unseen.first)
            returns = tuple(np.add.reduceat(unseen.reward, starts).tolist())
            evidence = f"tried on {episodes} fresh episodes, which cost {cost:,} real steps"
        else:
            core, fitted, unseen = _refit(run, model)
            cost, cap = 0, _stated_cap(run)
            returns = next((point.returns for point in reversed(run.curve) if point.returns), ())
            sizes = len(fitted.reward), len(unseen.reward)
            evidence = (
                f"refitted to its first {sizes[0]:,} steps and tried on its last {sizes[1]:,}"
            )
        forecasts = forecast(core, model.task, fitted, unseen, horizon)
        inspection = Inspection(
            f"{run.settings.agent} on {run.config.env}",
            evidence,
            cost,
            run.spaces.observations.column_names,
            forecasts,
            returns,
            estimate(run.trainer.agent, model, cap).returns,
            Film.of(forecasts, frame) if frame else None,
        )
    if out is not None:
        inspection.save(out)
    return inspection


def _destination(out: str | PathLike[str], has_frames: bool) -> Path:
    path = Path(out).expanduser()
    return path if has_frames and path.suffix.lower() == ".gif" else picture_path(path)


def _play(
    run: Run, model: WorldModel, source: EnvSource, episodes: int
) -> tuple[Transitions[np.ndarray], int | None]:
    """Greedy episodes as transitions between the model's states, and the time limit."""
    spaces, settings, history = run.spaces, run.settings, model.task.history
    layouts = history.observations, history.actions
    real, kind = Replay(History(*layouts)), record_type(*layouts)
    with opened(
        source, None if is_instance(source) else run.config.env_kwargs(), settings.episode_cap
    ) as env:
        spaces.check(Spaces.of(env))
        for seed in range(FIRST_SEED, FIRST_SEED + episodes):
            run.agent.reset()
            (observation, info), first, ended, cut = env.reset(seed=seed), True, False, False
            while not (ended or cut):
                seen = spaces.observations.encode(observation)
                action = run.agent.act(observation, info)
                taken, mask = spaces.actions.encode(action), spaces.mask(None)
                observation, reward, ended, cut, info = env.step(action)
                outcome = read_reward(reward), spaces.observations.encode(observation), ended, cut
                real.extend(np.array([(seen, taken, *outcome, first, mask, mask)], kind))
                first = False
    return real.remembering(history).data, env.cap


def _refit(run: Run, model: WorldModel) -> tuple[Model, Any, Any]:
    """A model that learns round by round as the run's did, what it saw, and what it did not."""
    split = int(FITTED_SHARE * len(model.data.reward))
    if not split:
        raise SettingsError("the run has too few steps to hold any out")
    sizes = [split]
    while sizes[-1] > ROUND_GROWTH * SHORTEST_ROUND:
        sizes.append(int(sizes[-1] / ROUND_GROWTH))
    core = run.trainer.agent.make_model(model.task)  # type: ignore[attr-defined]
    for size in reversed(sizes):
        core.fit(fitted := model.data.map(itemgetter(slice(size))))
    return core, fitted, model.data.map(itemgetter(slice(split, None)))


def _stated_cap(run: Run) -> int | None:
    spec = gym.registry.get(run.config.env_id or "")
    return run.settings.episode_cap or (spec.max_episode_steps if spec else None)
