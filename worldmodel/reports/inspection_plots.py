"""An inspection as one picture."""

import math
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from worldmodel.reports.figures import COLOURS, GREY, Picture, new_figure, tidy
from worldmodel.reports.forecasts import Forecasts
from worldmodel.reports.text import in_plot

if TYPE_CHECKING:
    from worldmodel.reports.inspection import Inspection

IMAGINED, FAR, REAL = COLOURS[0], COLOURS[1], "black"
MOST_COLUMNS = 9
SHOWN_SAMPLES = 12


def inspection_figure(inspection: "Inspection") -> Picture:
    forecasts, names = inspection.forecasts, [*inspection.columns, "reward so far"]
    # Of many columns, those that move at all come first.
    still = np.ptp(forecasts.real[0, :, 0, :-1], axis=0) == 0
    shown = [*np.sort(still.argsort(kind="stable")[:MOST_COLUMNS]), len(names) - 1]
    rows = math.ceil(len(shown) / 5)
    figure = new_figure(11, 3.9 + 2.3 * rows)
    figure.suptitle(in_plot(f"{inspection.title}, {inspection.evidence}"))
    above, below = figure.subfigures(2, height_ratios=[2.3 * rows + 0.3, 3.2], squeeze=False)[:, 0]
    _draw_trajectories(above, forecasts, {column: names[column] for column in shown}, rows)
    errors, calibration, returns = below.subplots(1, 3)
    _draw_errors(errors, forecasts)
    _draw_calibration(calibration, forecasts)
    _draw_returns(returns, inspection.real_returns, inspection.imagined_returns)
    return figure


def _draw_trajectories(
    figure: SubFigure, forecasts: Forecasts, names: dict[int, str], rows: int
) -> None:
    for at, (column, name) in enumerate(names.items(), 1):
        axes = figure.add_subplot(rows, math.ceil(len(names) / rows), at)
        tidy(axes, in_plot(name), "steps ahead", "")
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
