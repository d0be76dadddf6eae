"""A gridworld's policy and values, as text and as a picture."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from worldmodel.mdp.grid import MOVES, WALL, Grid
from worldmodel.mdp.solution import Solution

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

ARROWS = "↑→↓←"
LABELLED_SIDE = 12  # cells; a larger map has no room for numbers
ARROWED_SIDE = 60
INK, WALL_COLOUR, GOOD_EXIT, BAD_EXIT = "#1a1a1a", "#555555", "#8fd19e", "#f1a09a"
ARROW_STYLE: dict[str, Any] = {
    "angles": "xy",
    "scale_units": "xy",
    "scale": 1,
    "units": "x",
    "width": 0.035,
}


def arrows_text(grid: Grid, policy: np.ndarray) -> str:
    return _as_map(grid, [ARROWS[action] for action in policy])


def values_text(grid: Grid, values: np.ndarray) -> str:
    return _as_map(grid, [f"{value:z.4f}" for value in values])


def _as_map(grid: Grid, labels: list[str]) -> str:
    cells = [
        label if free else WALL if wall else f"{reward:+g}"
        for label, free, wall, reward in zip(
            labels, grid.free.flat, grid.walls.flat, grid.exits.flat, strict=True
        )
    ]
    width, columns = max(map(len, cells)), grid.walls.shape[1]
    return "\n".join(
        " ".join(cell.rjust(width) for cell in cells[first : first + columns])
        for first in range(0, len(cells), columns)
    )


def grid_figure(cases: Mapping[str, tuple[Grid, Solution]]) -> "Figure":
    """One panel for each title, side by side. Faint arrows are actions that tie with the best."""
    from worldmodel.reports.figures import new_figure  # text needs no matplotlib

    rows, columns = np.max([grid.walls.shape for grid, _ in cases.values()], axis=0)
    inches = min(0.8, 10 / max(rows, columns))
    size = len(cases) * max(columns * inches + 0.3, 3.5), max(rows * inches, 1) + 0.6
    figure = new_figure(*size)
    panels = figure.subplots(1, len(cases), squeeze=False)[0]
    for axes, (title, (grid, solution)) in zip(panels, cases.items(), strict=True):
        axes.set_title(title, fontsize=10, parse_math=False)
        _draw_cells(axes, grid, solution.values)
        if max(grid.walls.shape) <= ARROWED_SIDE:
            _draw_arrows(axes, grid, solution)
    return figure


def _draw_cells(axes: "Axes", grid: Grid, values: np.ndarray) -> None:
    from matplotlib import colormaps
    from matplotlib.colors import ListedColormap

    values = values.reshape(grid.walls.shape)
    light_blues = ListedColormap(colormaps["Blues"](np.linspace(0.03, 0.55, 128)))
    shading = axes.imshow(np.ma.array(values.round(4), mask=~grid.free), cmap=light_blues)
    kinds = np.ma.array(np.select([grid.walls, grid.exits > 0], [0, 1], 2), mask=grid.free)
    colours = ListedColormap([WALL_COLOUR, GOOD_EXIT, BAD_EXIT])
    axes.imshow(kinds, cmap=colours, vmin=0, vmax=2, interpolation_stage="rgba")
    axes.set(xticks=[], yticks=[])
    if max(values.shape) > LABELLED_SIDE:
        axes.figure.colorbar(shading, ax=axes, label="value", shrink=0.7)
        return
    rows, columns = grid.walls.shape
    axes.hlines(np.arange(1, rows) - 0.5, *axes.get_xlim(), color="white")
    axes.vlines(np.arange(1, columns) - 0.5, *axes.get_ylim(), color="white")
    for row, column in np.argwhere(~grid.walls):
        if grid.free[row, column]:
            label, drop, size = f"{values[row, column]:z.4g}", 0.38, 8
        else:
            label, drop, size = f"{grid.exits[row, column]:+g}", 0, 13
        axes.text(column, row + drop, label, size=size, ha="center", va="center", color=INK)


def _draw_arrows(axes: "Axes", grid: Grid, solution: Solution) -> None:
    chosen = solution.policy[:, None] == np.arange(len(MOVES))
    margin = 2 * solution.error_bound + 1e-9 * abs(solution.values[:, None])
    tied = solution.q >= solution.q.max(axis=1, keepdims=True) - margin
    pivots = np.where(tied.sum(axis=1) > 1, 0, 0.5)  # tied arrows fan out from the centre
    for shown, opacity in ((tied & ~chosen, 0.3), (chosen, 1)):
        state, action = np.nonzero(shown & grid.free.reshape(-1, 1))
        step = np.array(MOVES)[action].T * (0.33 + 0.3 * pivots[state])
        row, column = np.array(np.divmod(state, grid.walls.shape[1])) - pivots[state] * step
        axes.quiver(column, row - 0.07, step[1], step[0], alpha=opacity, **ARROW_STYLE)
