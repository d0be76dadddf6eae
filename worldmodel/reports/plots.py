"""`plot`: learning curves, with bands over seeds."""

import math
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from typing import Any, get_args

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from worldmodel.errors import DataError, SettingsError
from worldmodel.reports.figures import COLOURS, GREY, new_figure, picture_path, save, tidy
from worldmodel.reports.sources import Sources, read_traces
from worldmodel.reports.statistics import Estimate, interquartile_mean, mean_share
from worldmodel.reports.text import in_plot
from worldmodel.reports.traces import Axis, Kind, Trace, common_target, grouped, until_solved

MARKERS = "osD^vPXh"
STAR: dict[str, Any] = {"marker": "*", "s": 170, "edgecolor": "white", "linewidth": 0.6}
MOST_POINTS = 200
LOG_BEYOND = 4
"""The axis is logarithmic if some run is this many times as long as another."""
NEARLY_BEST = 0.9
"""Where there is no target, the aggregate takes this share of the range of returns."""

Agents = dict[str, list[Trace]]
Styles = dict[str, dict[str, Any]]


def plot(
    sources: Sources,
    out: str | PathLike[str] | None = None,
    *,
    x: Axis = "steps",
    log: bool | None = None,
    target: float | None = None,
    returns: Kind | None = None,
) -> Figure:
    """Return against real steps: a panel for each environment, and an aggregate of several.

    Args:
        sources: a study, a run, a folder, a list of those, or a mapping from labels to them.
            A folder that is no study is one line, and the logs below it are its seeds.
        out: a .png, .svg or .pdf file to save to.
        x: "steps" or "seconds".
        log: whether that axis is logarithmic. By default, if runs differ much in length.
        target: the return that counts as solved, in place of each environment's own.
        returns: which of Stable-Baselines3's logs to read. By default "evaluation" where a
            folder has any, or else "training".
    """
    path = None if out is None else picture_path(out)
    if x not in get_args(Axis) or returns not in (None, *get_args(Kind)):
        raise SettingsError("x is 'steps' or 'seconds', and returns is 'evaluation' or 'training'")
    traces = read_traces(sources, returns)
    if untimed := [trace for trace in traces if getattr(trace, x) is None]:
        raise DataError(f"{untimed[0].source} holds no seconds: plot it against steps")
    if target is not None:
        traces = [replace(trace, target=target) for trace in traces]
    figure = _draw(traces, x, log)
    if path:
        save(figure, path)
    return figure


def _draw(traces: list[Trace], x: Axis, log: bool | None) -> Figure:
    envs, styles = grouped(traces), _styles(traces)
    count = len(envs) + (len(envs) > 1)
    columns = 2 if count == 4 else min(count, 3 if count < 10 else 4)
    rows = math.ceil(count / columns)
    figure = new_figure(*((6, 3.9) if count == 1 else (3.6 * columns, 2.8 * rows + 0.5)))
    panels = [figure.add_subplot(rows, columns, at + 1) for at in range(count)]
    kinds = {trace.kind for trace in traces}
    ylabel = f"{next(iter(kinds))} return" if len(kinds) == 1 else "return"
    xlabel = "real steps" if x == "steps" else "seconds" if "training" in kinds else "CPU seconds"
    if all(trace.self_play for trace in traces):
        xlabel, ylabel = "moves of self-play" if x == "steps" else xlabel, "score in a match"
    for axes, (env, agents) in zip(panels, envs.items(), strict=False):
        tidy(axes, in_plot(env), xlabel, ylabel)
        _scale(axes, [trace for seeds in agents.values() for trace in seeds], x, log)
        _draw_env(axes, agents, x, styles)
    if len(envs) > 1:
        tidy(panels[-1], "all environments", xlabel, "share of runs solved")
        _scale(panels[-1], traces, x, log)
        _draw_aggregate(panels[-1], list(envs.values()), x, styles)
    _legend(figure, list(envs.values()), styles)
    return figure


def _styles(traces: Sequence[Trace]) -> Styles:
    """Markers tell the lines apart in grey print too."""
    kinds = {trace.agent: trace.kind for trace in traces}
    return {
        agent: {
            "color": COLOURS[at % len(COLOURS)],
            "marker": MARKERS[at % len(MARKERS)],
            "markersize": 4,
            "linestyle": "--" if kind == "training" else "-",
        }
        for at, (agent, kind) in enumerate(kinds.items())
    }


def _scale(axes: Axes, traces: Sequence[Trace], x: Axis, log: bool | None) -> None:
    ends = [getattr(trace, x)[-1] for trace in traces]
    if max(ends) >= LOG_BEYOND * min(ends) if log is None else log:
        axes.set_xscale("log")
        start = min(getattr(trace, x)[0] for trace in traces)
        axes.xaxis.set_major_locator(LogLocator(subs=[1] if max(ends) > 300 * start else [1, 3]))
        axes.xaxis.set_minor_formatter(NullFormatter())
    else:
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(_short)


def _short(value: float, position: float = 0) -> str:
    size, letter = (1e6, "M") if abs(value) >= 1e6 else (1e3, "k") if abs(value) >= 1e3 else (1, "")
    return f"{value / size:.3g}{letter}"


def _draw_env(axes: Axes, agents: Agents, x: Axis, styles: Styles) -> None:
    target = common_target(agents)
    for agent, seeds in agents.items():
        curves = [(getattr(trace, x), trace.returns) for trace in seeds]
        grid = _shared_grid([times for times, _ in curves])
        if len(grid):
            scores = np.array([np.interp(grid, *curve) for curve in curves])
            _draw_band(axes, grid, interquartile_mean(scores), agent, styles[agent])
        _draw_tails(axes, curves, grid[-1] if len(grid) else -math.inf, styles[agent])
        if target is not None:
            median, known = until_solved(seeds, target, x).median
            if known:
                axes.scatter(median, target, color=styles[agent]["color"], zorder=4, **STAR)
    if target is not None:
        axes.axhline(target, color=GREY, linestyle=":", linewidth=1.2, zorder=1)


def _shared_grid(times: list[np.ndarray]) -> np.ndarray:
    """Times that lie within every run."""
    every = np.unique(np.concatenate(times))
    return _thinned(
        every[(every >= max(t[0] for t in times)) & (every <= min(t[-1] for t in times))]
    )


def _thinned(times: np.ndarray) -> np.ndarray:
    return times[np.linspace(0, len(times) - 1, min(len(times), MOST_POINTS)).round().astype(int)]


def _draw_band(
    axes: Axes, grid: np.ndarray, band: Estimate, agent: str, style: dict[str, Any], **line: Any
) -> None:
    every = 0.1 if len(grid) > 12 else 1  # a fraction spaces the markers along the line
    axes.plot(grid, band.value, label=in_plot(agent), markevery=every, zorder=3, **style, **line)
    step: Any = "post" if line else None
    axes.fill_between(grid, *band[1:], color=style["color"], alpha=0.18, lw=0, step=step)


def _draw_tails(
    axes: Axes, curves: list[tuple[np.ndarray, np.ndarray]], start: float, style: dict[str, Any]
) -> None:
    """Once a run has ended, a band over the rest would show only the slow seeds: draw each."""
    tails = []
    for times, returns in curves:
        if times[-1] > start:
            later = _thinned(np.append(max(start, times[0]), times[times > start]))
            tails.append(np.column_stack([later, np.interp(later, times, returns)]))
    if tails:
        faint = {"color": style["color"], "alpha": float(np.clip(2 / len(tails), 0.08, 0.6))}
        axes.add_collection(LineCollection(tails, lw=0.8, linestyle=style["linestyle"], **faint))
        ends = np.array([tail[-1] for tail in tails])
        axes.scatter(ends[:, 0], ends[:, 1], s=9, marker=style["marker"], **faint)


def _draw_aggregate(axes: Axes, envs: list[Agents], x: Axis, styles: Styles) -> None:
    """Returns of different environments share no scale, but solving them does."""
    targets = [_target_or_nearly_best(agents) for agents in envs]
    for agent, style in styles.items():
        if not all(agent in agents for agents in envs):
            continue
        solved = [until_solved(a[agent], t, x) for a, t in zip(envs, targets, strict=True)]
        spans = [getattr(trace, x)[[0, -1]] for agents in envs for trace in agents[agent]]
        grid = _thinned(
            np.unique([np.min(spans), np.max(spans), *np.hstack([s.at for s in solved])])
        )
        shares = np.array([(times.latest[:, None] <= grid).mean(axis=0) for times in solved])
        band = mean_share(shares, [len(times.at) for times in solved])
        _draw_band(axes, grid, band, agent, style, drawstyle="steps-post")
    axes.set_ylim(-0.04, 1.04)
    if any(common_target(agents) is None for agents in envs):
        axes.set_ylabel(f"share of runs solved\n(no target: {NEARLY_BEST:.0%} of the best)")


def _target_or_nearly_best(agents: Agents) -> float:
    if (target := common_target(agents)) is not None:
        return target
    every = np.concatenate([trace.returns for seeds in agents.values() for trace in seeds])
    return every.min() + NEARLY_BEST * np.ptp(every)


def _legend(figure: Figure, envs: list[Agents], styles: Styles) -> None:
    handles, labels = [], []
    for agent, style in styles.items():
        groups = [agents[agent] for agents in envs if agent in agents]
        least, most = min(map(len, groups)), max(map(len, groups))
        seeds = f"{least}–{most} seeds" if least < most else f"{most} seed{'s' * (most > 1)}"
        kind = "training returns, " * (groups[0][0].kind == "training")
        handles.append(Line2D([], [], **style))
        labels.append(f"{in_plot(agent)} ({kind}{seeds})")
    if any(common_target(agents) is not None for agents in envs):
        handles.append(Line2D([], [], color=GREY, linestyle=":"))
        handles.append(Line2D([], [], color=GREY, linestyle="", marker="*", markersize=9))
        labels += ["target", "solved (median)"]
    if any(isinstance(drawn, LineCollection) for axes in figure.axes for drawn in axes.collections):
        handles.append(Line2D([], [], color=GREY, linewidth=0.8))
        labels.append("longer runs")
    columns = _legend_columns(labels, figure.get_figwidth())
    figure.set_figheight(figure.get_figheight() + 0.2 * (math.ceil(len(labels) / columns) - 1))
    place: Any = "outside lower center"
    figure.legend(handles, labels, loc=place, ncols=columns, frameon=False, fontsize=9)


def _legend_columns(labels: list[str], room: float) -> int:
    """As many as fit in `room` inches."""
    inches = [0.07 * len(label) + 0.6 for label in labels]
    counts = range(len(labels), 1, -1)
    return next((n for n in counts if sum(map(max, np.array_split(inches, n))) <= room), 1)
