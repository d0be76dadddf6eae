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

    def __init__(self) -> None:
        self._started = False

    def __call__(self, point: Point) -> None:
        if not self._started:
            self._row("real steps", "return", "model error", "CPU seconds", "eval steps")
            self._started = True
        self._row(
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


def _number(value: float, form: str) -> str:
    return "-" if math.isnan(value) else format(value, form)
