"""A gridworld: its map as text, and what each move does."""

import csv
import math
import re
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Self

import numpy as np

from worldmodel.errors import DataError, SettingsError

FOUR_BY_THREE = """
. . . +1
. # . -1
S . . .
"""
SLIP = 0.2
STEP_REWARD = -0.04
MOVES = ((-1, 0), (0, 1), (1, 0), (0, -1))  # up, right, down, left, as (row, column)
FREE, WALL, START = ".", "#", "S"
SHORT_EXITS = {"+": 1.0, "-": -1.0}


@dataclass(frozen=True, eq=False)
class Grid:
    """A map and its rules. A cell's state is `row * columns + column`, from the top left.

    Attributes:
        walls: (rows, columns) booleans.
        exits: (rows, columns), the reward for entering an exit, and NaN elsewhere.
        starts: (rows, columns) booleans. With none, any free cell is a start.
        slip: the chance of going sideways, half of it to each side.
        step_reward: what every move pays.
    """

    walls: np.ndarray
    exits: np.ndarray
    starts: np.ndarray
    slip: float = SLIP
    step_reward: float = STEP_REWARD

    def __post_init__(self) -> None:
        if not 0 <= self.slip <= 1:
            raise SettingsError(f"slip must be from 0 to 1, not {self.slip}")
        if not math.isfinite(self.step_reward):
            raise SettingsError(f"step_reward must be finite, not {self.step_reward}")
        if not self.free.any():
            raise DataError("the map has no free cell")

    @classmethod
    def parse(
        cls, text: str = FOUR_BY_THREE, slip: float = SLIP, step_reward: float = STEP_REWARD
    ) -> Self:
        """Read a map: `.` is free, `#` a wall, `S` a start, and a number an exit that pays it."""
        rows = _split_cells(text)
        exits = [[_exit_reward(cell, line) for cell in row] for line, row in rows.items()]
        widths = {line: len(row) for line, row in rows.items()}
        if not widths:
            raise DataError("the map is empty")
        first = min(widths)
        for line, width in widths.items():
            if width != widths[first]:
                raise DataError(
                    f"line {line} of the map has {width} cells, "
                    f"but line {first} has {widths[first]}"
                )
        cells = np.strings.upper(np.array(list(rows.values())))
        return cls(cells == WALL, np.array(exits), cells == START, slip, step_reward)

    @classmethod
    def read(
        cls, path: str | PathLike[str], slip: float = SLIP, step_reward: float = STEP_REWARD
    ) -> Self:
        """Read a map from a text file."""
        try:
            text = Path(path).read_text(encoding="utf-8-sig")
        except (OSError, UnicodeError) as error:
            raise DataError(f"cannot read {path} as UTF-8 text: {error}") from error
        return cls.parse(text, slip, step_reward)

    @property
    def free(self) -> np.ndarray:
        """(rows, columns), true where the agent can stand and move."""
        return ~self.walls & np.isnan(self.exits)

    @property
    def start(self) -> np.ndarray:
        """(S,), the distribution of the first state."""
        cells = self.starts if self.starts.any() else self.free
        return cells.ravel() / cells.sum()

    def outcomes(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Chances, next states and rewards, each (S, 4, 3): as meant, and to either side."""
        here = np.arange(self.walls.size).reshape(self.walls.shape)
        enterable = np.pad(np.where(self.walls, -1, here), 1, constant_values=-1)
        ahead = [np.roll(enterable, np.negative(move), (0, 1))[1:-1, 1:-1] for move in MOVES]
        reached = np.stack([np.where(cell < 0, here, cell).ravel() for cell in ahead], axis=1)
        next_states = np.stack([np.roll(reached, turn, axis=1) for turn in (0, -1, 1)], axis=2)
        chances = np.broadcast_to([1 - self.slip, self.slip / 2, self.slip / 2], next_states.shape)
        rewards = self.step_reward + np.nan_to_num(self.exits).ravel()[next_states]
        return chances, next_states, rewards


def _split_cells(text: str) -> dict[int, list[str]]:
    """The cells of each line that has some, by line number."""
    lines = [line.strip() for line in text.replace("\N{MINUS SIGN}", "-").splitlines()]
    if delimiter := next((mark for mark in ";," if mark in text), None):
        trimmed = (line.rstrip(delimiter) for line in lines)
        try:
            rows = list(csv.reader(trimmed, delimiter=delimiter, skipinitialspace=True))
        except csv.Error as error:
            raise DataError(f"cannot split the map into cells: {error}") from error
    elif any(re.search(r"[\s\d]", line) for line in lines):
        rows = [line.split() for line in lines]
    else:
        rows = [list(line) for line in lines]
    return {line: [cell.strip() for cell in row] for line, row in enumerate(rows, 1) if row}


def _exit_reward(cell: str, line: int) -> float:
    if cell.upper() in (FREE, WALL, START):
        return math.nan
    try:
        reward = SHORT_EXITS.get(cell) or float(cell)
    except ValueError:
        reward = math.nan
    if not math.isfinite(reward):
        raise DataError(
            f"line {line} of the map has the cell {cell[:20]!r}: use . for free, # for a wall, "
            "S for a start or a number such as -0.5 for an exit, with spaces between them"
        )
    return reward
