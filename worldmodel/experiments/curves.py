"""A run's learning curve, its file, and when it says to stop."""

import csv
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean


@dataclass(frozen=True)
class Point:
    """Where a run stood. Counts and seconds are totals so far."""

    steps: int
    """Real steps learned from."""
    returns: tuple[float, ...]
    """One for each evaluation episode. Empty if there was no evaluation."""
    seconds: float
    """CPU time spent gathering and learning, without evaluation."""
    model_error: float = math.nan
    """The held-out error of one step: 0 is perfect, and 1 no better than a blind guess."""
    eval_steps: int = 0
    """Real steps spent on evaluation."""
    gap: float = math.nan
    """The exact distance to the optimal return, where the environment shows its dynamics."""

    @property
    def mean_return(self) -> float:
        return fmean(self.returns) if self.returns else math.nan


_COLUMNS = "steps", "mean_return", "seconds", "model_error", "eval_steps", "gap"


def to_csv(curve: Sequence[Point]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow([*_COLUMNS, "returns"])
    for point in curve:
        numbers = [getattr(point, column) for column in _COLUMNS]
        # Brackets keep a spreadsheet from taking "-1 -2" for a formula.
        returns = f"[{' '.join(map(repr, point.returns))}]"
        writer.writerow([*("" if math.isnan(number) else number for number in numbers), returns])
    return text.getvalue()


def from_csv(text: str) -> list[Point]:
    rows = csv.DictReader(io.StringIO(text))
    if not {*_COLUMNS, "returns"} <= set(rows.fieldnames or ()):
        raise ValueError("its header is not that of a curve")
    return [
        Point(
            int(row["steps"]),
            tuple(map(float, row["returns"].strip("[]").split())),
            float(row["seconds"]),
            float(row["model_error"] or "nan"),
            int(row["eval_steps"]),
            float(row["gap"] or "nan"),
        )
        for row in rows
    ]


HOLD = 3
PATIENCE = 4
LEAST_STEPS_TO_GIVE_UP = 10_000


def reason_to_stop(curve: Sequence[Point], target: float | None) -> str | None:
    """Why a run that was given no `steps` should stop now, if it should."""
    scored = [point for point in curve if point.returns]
    if len(scored) < HOLD:
        return None
    means = [point.mean_return for point in scored]
    if target is not None and min(means[-HOLD:]) >= target:
        return f"held a return of {target:g} for {HOLD} evaluations"
    # Progress is a new best by a clear margin. Without any, the first reward may be yet to come.
    margin, best = 0.02 * (max(means) - min(means)), scored[0]
    for point in scored:
        if point.mean_return > best.mean_return + margin:
            best = point
    unfinished = best is scored[0] or (target is not None and best.mean_return < target)
    least = max(PATIENCE * best.steps, LEAST_STEPS_TO_GIVE_UP if unfinished else 0)
    if scored[-1].steps >= least and best not in scored[-HOLD:]:
        return f"stopped improving after {best.steps:,} steps"
    return None
