"""Transitions as a CSV table: a header of names, then a row for each step."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import numpy as np

from worldmodel.core.spaces import Spaces
from worldmodel.core.transitions import Transitions
from worldmodel.data.arrays import flatten, to_arrays
from worldmodel.data.columns import Roles, Table, listed, role_of, tidy
from worldmodel.errors import DataError

MOST_BYTES = 500 * 10**6
MOST_TITLE_LINES = 50
DELIMITERS = ",;\t|"
WORDS = {"true": "1", "false": "0", "yes": "1", "no": "0"}

_DIGITS = re.compile(r"[-+]?[.,]?\d[\d.,'\s]*([eE][-+]?\d+)?")
_NOTATIONS = {
    re.compile(
        rf"[-+]?([1-9]\d{{0,2}}([{grouping}'\s]\d{{3}})+|\d*)([{point}]\d*)?([eE].+)?"
    ): point
    for point, grouping in (".,", ",.")
}


def read_csv(path: Path, given: Roles) -> Table:
    try:
        if path.stat().st_size > MOST_BYTES:
            raise DataError(f"{path} is over {MOST_BYTES / 1e6:g} MB: pass it as arrays")
        with path.open(encoding="utf-8-sig", newline="") as file:
            titles, delimiter = _find_header(list(islice(file, MOST_TITLE_LINES)), given)
            file.seek(0)
            lines, columns = _read_cells(islice(file, titles, None), delimiter, titles)
    except UnicodeDecodeError as error:
        raise DataError(f"{path} is not UTF-8 text: save it as CSV UTF-8") from error
    except (OSError, csv.Error) as error:
        raise DataError(f"cannot read {path}: {error}") from error

    def place(row: int) -> str:
        return f"line {lines[row]} of {path.name}"

    # Most tables hold plain numbers alone, and are spared the search for a notation.
    plain = not any(re.search(r"[,'\s]", "".join(cells)) for cells in columns.values())
    mark = None if plain else _decimal_mark(columns.values())

    @cache
    def numbers(name: str) -> np.ndarray:
        cells = columns[name]
        values = np.empty(len(cells))
        for row, cell in enumerate(cells):
            try:
                values[row] = _number(cell, mark)
            except ValueError:
                raise DataError(f"{place(row)}: {name} is {cell!r:.40}, {_advice(cell)}") from None
        # A spreadsheet saves 1.0 as 1, so only the values can tell whether a column is whole.
        whole = (values == values.round()).all() and np.abs(values).max() < 2**53
        return values.astype(np.int64) if whole else values

    return Table(columns, numbers, place)


def _find_header(lines: list[str], given: Roles) -> tuple[int, str]:
    """The number of lines above the header, and its delimiter. The header names the reward."""
    own = {tidy(name) for name in listed(given.get("reward", []))}
    splits = [
        (at, delimiter, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []))
        for at, line in enumerate(lines)
        for delimiter in DELIMITERS
    ]
    tables = [
        (at, delimiter, cells)
        for at, delimiter, cells in splits
        if len([*filter(str.strip, cells)]) >= 3
    ]
    for at, delimiter, cells in tables:
        if any(tidy(cell) in own if own else role_of(cell)[0] == "reward" for cell in cells):
            return at, delimiter
    if not tables or not any(cell.strip()[:1].isalpha() for cell in tables[0][2]):
        raise DataError("the table needs a header that names an observation, action and reward")
    return tables[0][:2]  # the error to come lists its columns


def _read_cells(
    text: Iterator[str], delimiter: str, titles: int
) -> tuple[list[int], dict[str, list[str]]]:
    """The line of each row, and the cells of each named column."""
    rows = csv.reader(text, delimiter=delimiter, skipinitialspace=True, strict=True)
    header = [name.strip() for name in next(rows)]
    columns: dict[str, list[str]] = {name: [] for name in header if name}
    for name in Counter(filter(None, header)) - Counter(list(columns)):
        raise DataError(f"there are two columns called {name!r}")
    needed, lines = max(at for at, name in enumerate(header) if name) + 1, []
    for row in rows:
        cells = [cell.strip().replace("\N{MINUS SIGN}", "-") for cell in row]
        if not any(cells) or cells == header:  # logs that were joined repeat their header
            continue
        lines.append(titles + rows.line_num)
        if len(cells) < needed or any(cells[needed:]):
            raise DataError(f"line {lines[-1]} has {len(cells)} cells, and the header {needed}")
        for name, cell in zip(header, cells, strict=False):
            if name:
                columns[name].append(cell)
    return lines, columns


def _decimal_mark(columns: Iterable[list[str]]) -> str | None:
    """The only decimal mark that fits every number in the table, if there is just one."""
    numbers = [cell for cells in columns for cell in cells if _DIGITS.fullmatch(cell)]
    marks = [mark for form, mark in _NOTATIONS.items() if all(map(form.fullmatch, numbers))]
    return marks[0] if len(marks) == 1 else None


def _number(cell: str, mark: str | None) -> float:
    cell = WORDS.get(cell.lower(), cell)
    if mark and _DIGITS.fullmatch(cell):
        cell = re.sub(rf"[^-\deE{mark}]", "", cell)
    return float(cell.replace(mark or ".", "."))


def _advice(cell: str) -> str:
    if _DIGITS.fullmatch(cell):
        return "which is ambiguous: write numbers with a decimal point and no thousands mark"
    return "not a number" + (": give each category a number" if cell.isidentifier() else "")


def write_csv(file: BinaryIO, data: Transitions[np.ndarray], spaces: Spaces) -> None:
    arrays = to_arrays(data, spaces)
    columns = dict(column for name, array in arrays.items() for column in flatten(name, array))
    exact = [
        column.astype(float if column.dtype.kind == "f" else int) for column in columns.values()
    ]
    text = io.TextIOWrapper(file, "utf-8", newline="")
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(zip(*exact, strict=True))
    text.detach()
