"""The numbers that a comparison comes down to: a row for each agent on each environment."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from worldmodel.reports.statistics import ENOUGH_SEEDS, interquartile_mean, ratio_of_medians
from worldmodel.reports.traces import Trace, common_target, until_solved

Bound = Literal["", "at least", "at most"]


@dataclass
class Row:
    """Steps and seconds are medians over seeds. What cannot be known is NaN."""

    env: str
    agent: str
    seeds: int
    """Runs that finished."""
    failed: int
    final_return: float = math.nan
    final_return_low: float = math.nan
    final_return_high: float = math.nan
    steps: float = math.nan
    cpu_seconds: float = math.nan
    target: float = math.nan
    solved: int | None = None
    steps_to_solve: float = math.nan
    cpu_seconds_to_solve: float = math.nan
    to_solve_bound: Bound = ""
    baseline: str = ""
    ratio: float = math.nan
    """The baseline's steps to solve, over this agent's."""
    ratio_bound: Bound = ""
    ratio_low: float = math.nan
    ratio_high: float = math.nan
    break_even_seconds: float = math.nan
    """The added cost of a real step above which this agent solves sooner than the baseline."""
    verdict: str = ""


def summarise(
    env: str, agents: dict[str, list[Trace]], failed: dict[str, int], baseline: str
) -> Iterator[Row]:
    target = common_target(agents)
    rows = {name: Row(env, name, len(seeds), failed[name]) for name, seeds in agents.items()}
    for name, row in rows.items():
        if agents[name]:
            _describe(row, agents[name], target)
    for name, row in rows.items():
        if target is not None and name != baseline and agents[name] and agents.get(baseline):
            _set_against(row, rows[baseline], agents[name], agents[baseline])
        yield row


def _describe(row: Row, seeds: Sequence[Trace], target: float | None) -> None:
    final = interquartile_mean(np.array([trace.returns[-1] for trace in seeds]))
    row.final_return, row.final_return_low, row.final_return_high = map(float, final)
    row.steps, row.cpu_seconds = (
        float(np.median([getattr(trace, axis)[-1] for trace in seeds]))
        for axis in ("steps", "seconds")
    )
    if target is not None:
        steps = until_solved(seeds, target, "steps")
        row.target, row.solved = target, int(steps.solved.sum())
        row.steps_to_solve, known = steps.median
        row.cpu_seconds_to_solve = until_solved(seeds, target, "seconds").median[0]
        row.to_solve_bound = "" if known else "at least"


def _set_against(row: Row, base: Row, ours: Sequence[Trace], theirs: Sequence[Trace]) -> None:
    row.baseline = base.agent
    if row.to_solve_bound and base.to_solve_bound:
        row.verdict = "neither solved it"
        return
    ratio = ratio_of_medians(
        *(until_solved(seeds, row.target, "steps") for seeds in (theirs, ours))
    )
    row.ratio, row.ratio_low, row.ratio_high = map(float, ratio)
    row.ratio_bound = "at most" if row.to_solve_bound else base.to_solve_bound
    if min(row.seeds, base.seeds) < ENOUGH_SEEDS:
        row.verdict = "too few seeds to tell"
    elif row.ratio_low > 1 or row.ratio_high < 1:
        row.verdict = "fewer steps" if row.ratio_low > 1 else "more steps"
    else:
        row.verdict = "these seeds cannot tell"
    saved = base.steps_to_solve - row.steps_to_solve
    if saved > 0 and not row.to_solve_bound:
        row.break_even_seconds = (
            max(0, row.cpu_seconds_to_solve - base.cpu_seconds_to_solve) / saved
        )
