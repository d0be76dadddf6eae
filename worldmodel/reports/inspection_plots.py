"""An inspection as one picture."""

import math
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from worldmodel.reports.figures import COLOURS, GREY, Picture, new_figure, tidy
from worldmodel.reports.films import Film
from worldmodel.reports.forecasts import Forecasts
from worldmodel.reports.text import in_plot

if TYPE_CHECKING:
    from worldmodel.reports.inspection import Inspection

IMAGINED, FAR, REAL = COLOURS[0], COLOURS[1], "black"
MOST_COLUMNS = 9
SHOWN_SAMPLES = 12
SHOWN_FRAMES = 0, 1, 3, 6, 10, 20


def inspection_figure(inspection: "Inspection") -> Picture:
    forecasts, film = inspection.forecasts, inspection.film
    rows = 2 if film else math.ceil((min(len(inspection.columns), MOST_COLUMNS) + 1) / 5)
    figure = new_figure(11, 3.9 + 2.3 * rows)
    figure.suptitle(in_plot(f"{inspection.title}, {inspection.evidence}"))
    above, below = figure.subfigures(2, height_ratios=[2.3 * rows + 0.3, 3.2], squeeze=False)[:, 0]
    errors, *calibration, returns = below.subplots(1, 2 if film else 3)
    if film:
        _draw_frames(above, film)
    else:
        _draw_trajectories(above, forecasts, [*inspection.columns, "reward so far"], rows)
        _draw_calibration(calibration[0], forecasts)
    _draw_errors(errors, forecasts)
    _draw_returns(returns, inspection.real_returns, inspection.imagined_returns)
    return figure


def _draw_frames(figure: SubFigure, film: Film) -> None:
    steps = [ahead for ahead in SHOWN_FRAMES if ahead < len(film.real[0])]
    halves = {"real": film.real[0], "imagined": film.imagined[0]}
    for panels, name in zip(figure.subplots(2, len(steps)), halves, strict=True):
        for axes, ahead in zip(panels, steps, strict=True):
            axes.imshow(halves[name][ahead], interpolation="nearest")
            axes.set(xticks=[], yticks=[], xlabel=f"{ahead} ahead" * (name != "real"))
        panels[0].set_ylabel(name)


def _draw_trajectories(
    figure: SubFigure, forecasts: Forecasts, names: list[str], rows: int
) -> None:
    # Of many columns, those that move at all come first.
    still = np.ptp(forecasts.real[0, :, 0, :-1], axis=0) == 0
    shown = [*np.sort(still.argsort(kind="stable")[:MOST_COLUMNS]), len(names) - 1]
    for at, column in enumerate(shown, 1):
        axes = figure.add_subplot(rows, math.ceil(len(shown) / rows), at)
        tidy(axes, in_plot(names[column]), "steps ahead", "")
        dreams = np.ma.array(forecasts.imagined[0, ..., column], mask=forecasts.over[0])
        imagined = axes.plot(dreams[:, :SHOWN_SAMPLES], color=IMAGINED, alpha=0.45, linewidth=1)
        real = axes.plot(forecasts.real[0, :, 0, column], ".--", color=REAL, linewidth=1, ms=4)
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    labels = ["real", "imagined, from the same start with the same actions"]
    figure.legend(
        [real[0], imagined[0]], labels, loc="outside upper center", ncols=2, frameon=False
    )


def _draw_errors(axes: Axes, forecasts: Forecasts) -> None:
    tidy(axes, "Error by horizon", "steps ahead", "error, as a share of a blind guess's")
    model, still = forecasts.errors()
    ahead = np.arange(1, len(model) + 1)
    axes.plot(ahead, model, ".-", color=IMAGINED, label="the model")
    axes.plot(ahead, still, "--", color=GREY, label="“nothing changes”")
    axes.set(xlim=0, ylim=0)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.legend(frameon=False, fontsize=9)


def _draw_calibration(axes: Axes, forecasts: Forecasts) -> None:
    tidy(axes, "Calibration", "the model's interval", "real values inside it")
    levels, far = np.linspace(0, 0.9, 10), min(10, forecasts.known.shape[1] - 1)
    axes.plot([0, 1], [0, 1], ":", color=GREY)
    for ahead, (style, colour) in {far: ("s-", FAR), 1: ("o-", IMAGINED)}.items():
        label = f"{ahead} step{'s' * (ahead > 1)} ahead"
        axes.plot(levels, forecasts.coverage(ahead, levels), style, c=colour, ms=4, label=label)
    axes.text(0.98, 0.03, "too sure", color=GREY, ha="right", size=9)
    axes.text(0.0, 0.68, "too unsure", color=GREY, size=9)
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_formatter(PercentFormatter(1))
    axes.legend(frameon=False, fontsize=9, loc="upper left")


def _draw_returns(axes: Axes, real: tuple[float, ...], imagined: tuple[float, ...]) -> None:
    tidy(axes, "The agent's episodes", "", "return")
    for at, (returns, colour) in enumerate([(real, REAL), (imagined, IMAGINED)]):
        if returns:
            spread = np.linspace(-0.25, 0.25, len(returns) + 2)[1:-1]
            axes.plot(at + spread, returns, "o", color=colour, alpha=0.5, ms=4)
            axes.hlines(np.mean(returns), at - 0.3, at + 0.3, color=colour)
    axes.set_xticks([0, 1], ["real" if real else "real: never evaluated", "imagined"])
    axes.set_xlim(-0.5, 1.5)
    axes.grid(axis="x", visible=False)
