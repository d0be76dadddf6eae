"""A study's rows as text, Markdown and CSV."""

import csv
import io
import math
from collections.abc import Iterator
from dataclasses import astuple, dataclass, fields
from itertools import groupby

from worldmodel.reports.statistics import ENOUGH_SEEDS
from worldmodel.reports.summary import Row
from worldmodel.reports.text import in_markdown, in_spreadsheet, printable

_SIGNS = {"": "", "at least": "> ", "at most": "< "}


@dataclass(frozen=True)
class Table:
    rows: list[Row]
    failures: list[str]

    def __str__(self) -> str:
        blocks = []
        for title, cells, notes in self._sections():
            widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
            lines = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in cells]
            blocks.append("\n".join(map(printable, [title, *lines, *notes])))
        return "\n\n".join([*blocks, "\n".join(map(printable, self._footnotes()))])

    def to_markdown(self) -> str:
        blocks = []
        for title, cells, notes in self._sections():
            lines = [f"| {' | '.join(map(in_markdown, line))} |" for line in cells]
            lines.insert(1, "|---" * len(cells[0]) + "|")
            blocks += [f"**{in_markdown(title)}**", "\n".join(lines), *map(in_markdown, notes)]
        return "\n\n".join([*blocks, *map(in_markdown, self._footnotes())]) + "\n"

    _repr_markdown_ = to_markdown

    def to_csv(self) -> str:
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(field.name for field in fields(Row))
        writer.writerows(map(_csv_cell, astuple(row)) for row in self.rows)
        return text.getvalue()

    def _sections(self) -> Iterator[tuple[str, list[list[str]], list[str]]]:
        for env, group in groupby(self.rows, lambda row: row.env):
            rows = list(group)
            target = next((row.target for row in rows if row.solved is not None), None)
            cells = [_cells(row) for row in rows]
            shown = [head for head in cells[0] if any(line[head] for line in cells)]
            lines = [shown, *([line[head] or "-" for head in shown] for line in cells)]
            notes = [
                f"{row.agent} against {row.baseline}: {row.verdict}" for row in rows if row.verdict
            ]
            goal = (
                "set a target to count steps to solve"
                if target is None
                else f"solved at {target:g}"
            )
            yield f"{env} ({goal})", lines, notes

    def _footnotes(self) -> list[str]:
        notes = ["Returns are interquartile means over seeds; steps and seconds are medians."]
        if min(row.seeds for row in self.rows) < ENOUGH_SEEDS:
            notes.append(
                f"Too few seeds to tell: the intervals in brackets need {ENOUGH_SEEDS} or more."
            )
        else:
            notes.append("In brackets: 95% bootstrap intervals.")
        return notes + self.failures


def _cells(row: Row) -> dict[str, str]:
    final = _number(row.final_return, 4) + _interval(row.final_return_low, row.final_return_high, 4)
    steps = _SIGNS[row.to_solve_bound] + f"{row.steps_to_solve:,.0f}"
    ratio = f"{_SIGNS[row.ratio_bound]}{_number(row.ratio, 2)}×"
    ratio += _interval(row.ratio_low, row.ratio_high, 2)
    return {
        "agent": row.agent,
        "final return": final,
        "seeds": str(row.seeds) if row.solved is None else "",
        "solved": "" if row.solved is None else f"{row.solved}/{row.seeds}",
        "failed": str(row.failed or ""),
        "real steps": _number(row.steps, 0) if row.solved is None else "",
        "steps to solve": "" if row.solved is None else steps,
        "times fewer": "" if math.isnan(row.ratio) else ratio,
        "CPU s": _number(row.cpu_seconds, 2),
        "faster if a step costs": _cost(row.break_even_seconds),
    }


def _number(value: float, digits: int) -> str:
    """Some significant digits, and every digit before the point."""
    if not math.isfinite(value):
        return "" if math.isnan(value) else "∞"
    return f"{value:,.0f}" if abs(value) >= 10 ** (digits - 1) else f"{value:z.{digits}g}"


def _interval(low: float, high: float, digits: int) -> str:
    return "" if math.isnan(low) else f" [{_number(low, digits)}, {_number(high, digits)}]"


def _cost(seconds: float) -> str:
    if not seconds > 0:
        return "anything" if seconds == 0 else ""
    return f"> {_number(seconds, 2)} s" if seconds >= 1 else f"> {_number(1000 * seconds, 2)} ms"


def _csv_cell(value: object) -> object:
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:z.10g}"
    return in_spreadsheet(value) if isinstance(value, str) else value
