"""Stable-Baselines3's logs: training returns in `monitor.csv`, and `evaluations.npz`."""

import csv
import json
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import gymnasium as gym
import numpy as np

from worldmodel.errors import DataError
from worldmodel.reports.traces import Kind, Trace

MONITOR, EVALUATIONS = "monitor.csv", "evaluations.npz"
LONGEST_WINDOW = 100
"""Training returns are averaged over a twentieth of the episodes, and this many at most."""


def read_logs(files: Iterable[Path], label: str, wanted: Kind | None) -> list[Trace]:
    """A trace for each seed among the files."""
    files = sorted(files)
    monitors = [file for file in files if file.name.lower().endswith(MONITOR)]
    evaluations = [file for file in files if file.name.lower().endswith(EVALUATIONS)]
    if wanted == "evaluation" or (evaluations and not wanted):
        return [_evaluations(file, label, monitors) for file in evaluations]
    # A vector of environments writes 0.monitor.csv, 1.monitor.csv and so on, for one seed.
    seeds: dict[Path, list[Path]] = {}
    for file in monitors:
        seeds.setdefault(file.parent if file.name.split(".")[0].isdigit() else file, []).append(
            file
        )
    return [_training(files, label) for files in seeds.values()]


@contextmanager
def _reading(file: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, LookupError, TypeError, EOFError, BadZipFile, csv.Error) as error:
        raise DataError(f"cannot read {file}: {error}") from error


def _evaluations(file: Path, label: str, monitors: list[Path]) -> Trace:
    with _reading(file), np.load(file, allow_pickle=False) as arrays:
        steps, results = arrays["timesteps"].astype(float), arrays["results"].astype(float)
        if results.ndim != 2 or steps.shape != results.shape[:1] or not results.shape[1]:
            raise ValueError("timesteps must have shape (E,), and results (E, episodes)")
        if not (np.isfinite(results).all() and (np.diff(steps) >= 0).all()):
            raise ValueError("results must be finite, and timesteps must not fall")
    # The file does not name its environment, but the nearest monitor does.
    near = (log for folder in file.parents for log in monitors if log.is_relative_to(folder))
    env = next((_monitor(log)[0] for log in near), "")
    return Trace(env, label, file, steps, results.mean(axis=1), None, _threshold(env))


def _training(files: list[Path], label: str) -> Trace:
    envs, starts, tables = zip(*map(_monitor, files), strict=True)
    for table, start in zip(tables, starts, strict=True):
        table[:, 2] += start - min(starts)
    episodes = np.concatenate(tables)
    if len(files) > 1:
        episodes = episodes[episodes[:, 2].argsort(kind="stable")]
    returns, lengths, seconds = episodes.T
    if (window := min(len(returns) // 20, LONGEST_WINDOW)) > 1:
        sums = np.convolve(returns, np.ones(window))[: len(returns)]
        returns = sums / np.arange(1, len(returns) + 1).clip(max=window)
    env, steps = envs[0], lengths.cumsum()
    return Trace(env, label, files[0], steps, returns, seconds, _threshold(env), "training")


def _monitor(file: Path) -> tuple[str, float, np.ndarray]:
    """The environment, the start time, and each episode's return, length and time."""
    with _reading(file):
        about: dict[str, Any] = {}
        names, episodes = [], []
        for number, line in enumerate(file.read_text("utf-8-sig").splitlines(), 1):
            cells = [cell.strip() for cell in next(csv.reader([line]), [])]
            if cells and cells[0].startswith("#{"):
                # A spreadsheet puts quotes around the parts of this line.
                text = ",".join(cells) if line.startswith('"') else line.lstrip()
                about = about or json.JSONDecoder().raw_decode(text, 1)[0]
            elif set("rlt") <= set(map(str.lower, cells)):
                names = [cell.lower() for cell in cells]
            elif names and any(cells):
                episodes.append(_episode(names, cells, number))
        if not names:
            raise ValueError("it has no line r,l,t, with commas, to name its columns")
        env, start = str(about.get("env_id")), float(about.get("t_start", 0))
    return "" if env == "None" else env, start, np.array(episodes).reshape(-1, 3)


def _episode(names: list[str], cells: list[str], number: int) -> list[float]:
    with suppress(ValueError, IndexError):
        values = [float(cells[names.index(name)]) for name in "rlt"]
        countable = values[1] >= 1 and values[1].is_integer()
        if countable and all(map(math.isfinite, values)) and not any(cells[len(names) :]):
            return values
    raise ValueError(f"line {number} is {','.join(cells)!r}, not a return, a length and a time")


def _threshold(env: str) -> float | None:
    """Only looked up: a name in a log must not import a module."""
    return gym.registry[env].reward_threshold if env in gym.registry else None
