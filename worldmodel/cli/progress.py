"""Progress as plain lines, which read the same in a terminal and in a log file."""

import logging
import math

from worldmodel.experiments.curves import Point
from worldmodel.reports.text import printable


class _Printer(logging.Handler):
    """Unlike a `StreamHandler`, it lets a closed pipe end the command."""

    def emit(self, record: logging.LogRecord) -> None:
        print(printable(record.getMessage()), flush=True)


def show_log() -> None:
    logger = logging.getLogger("worldmodel")
    logger.handlers = [_Printer()]
    logger.setLevel(logging.INFO)


class Progress:
    """A callback that prints a row for each round."""

    headings: tuple[str, ...] = "real steps", "return", "model error", "CPU seconds", "eval steps"

    def __init__(self) -> None:
        self._shown: Point | None = None

    def __call__(self, point: Point) -> None:
        if self._shown is None:
            self._row(*self.headings)
        self._shown = point
        self._row(*self._cells(point))

    def _cells(self, point: Point) -> tuple[str, ...]:
        return (
            f"{point.steps:,}",
            _number(point.mean_return, ".5g"),
            _number(point.model_error, ".2g"),
            f"{point.seconds:.1f}",
            f"{point.eval_steps:,}",
            *([] if math.isnan(point.gap) else [f" exact gap {point.gap:.3g}"]),
        )

    @staticmethod
    def _row(*cells: str) -> None:
        print(" ".join(cell.rjust(12) for cell in cells), flush=True)


class GameProgress(Progress):
    """Self-play has many short rounds, so between matches only some of them get a row."""

    headings = "moves", "score", "CPU seconds", "eval moves"
    quiet_seconds = 15

    def __call__(self, point: Point) -> None:
        due = not self._shown or point.seconds > self._shown.seconds + self.quiet_seconds
        if point.returns or due:
            super().__call__(point)

    def _cells(self, point: Point) -> tuple[str, ...]:
        steps, _, _, seconds, eval_steps = super()._cells(point)
        return steps, _number(point.mean_return, ".1%"), seconds, eval_steps


def _number(value: float, form: str) -> str:
    return "-" if math.isnan(value) else format(value, form)
