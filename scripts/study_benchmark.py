"""Measure what docs/studies.md claims: coverage, the speed of reports, and that of the pool."""

import csv
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import numpy as np
import tyro
from scipy import stats

import worldmodel as wm
from worldmodel.experiments.curves import Point, to_csv
from worldmodel.experiments.folders import CONFIG, CURVE
from worldmodel.experiments.manifest import FINISHED, MANIFEST, Entry, Manifest
from worldmodel.reports.statistics import Censored, interquartile_mean, ratio_of_medians

Figures = Iterator[tuple[str, float]]

TRIALS = 4000
QUANTILES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "normal": stats.norm().ppf,
    "log-normal": stats.lognorm(1).ppf,
    "Student's t(2)": stats.t(2).ppf,
    "37% at a ceiling": lambda chance: stats.norm().ppf(chance.clip(max=0.63)),
    "30% fail": lambda chance: chance + 4 * (chance > 0.3),
}


def coverage(scratch: Path) -> Figures:
    rng = np.random.default_rng(0)

    def solving(seeds: int, median: float, budget: float) -> Censored:
        steps = rng.lognormal(np.log(median), 0.6, seeds)
        return Censored(steps.clip(max=budget), steps <= budget)

    for seeds in 10, 5:
        for name, quantile in QUANTILES.items():
            truth = quantile(np.linspace(0.25, 0.75, 100_001)).mean()
            _, low, high = interquartile_mean(quantile(rng.random((seeds, TRIALS))))
            yield (
                f"coverage of the return, {seeds} seeds, {name}",
                np.mean((low <= truth) & (truth <= high)),
            )
        for name, budget in ("all solve", np.inf), ("40% of the baseline unsolved", 3500):
            pairs = (
                (solving(seeds, 3000, budget), solving(seeds, 1000, budget)) for _ in range(1000)
            )
            hits = [
                low <= 3 <= high for _, low, high in (ratio_of_medians(*pair) for pair in pairs)
            ]
            yield f"coverage of the ratio, {seeds} seeds, {name}", np.mean(hits)


def reports(scratch: Path) -> Figures:
    """1,000 simulated runs of 20 to 100 evaluations, each read by a fresh process."""
    rng, entries, study = np.random.default_rng(0), [], scratch / "study"
    real = wm.train("FrozenLake-v1", "random", steps=1, out=scratch / "real")
    for env, agent, seed in product(range(5), range(4), range(50)):
        (run := study / f"{env}-{agent}-{seed}").mkdir(parents=True)
        steps = 100 * (agent + 1) * np.arange(1, rng.integers(20, 101) + 1)
        means = 500 * np.tanh(steps / (600 * (agent + 1) * rng.lognormal(0, 0.4)))
        returns = rng.normal(means[:, None], 15, (len(steps), 5)).tolist()
        curve = map(Point, steps.tolist(), map(tuple, returns), (steps / 1e3).tolist())
        (run / CURVE).write_text(to_csv(list(curve)))
        (run / FINISHED).touch()
        shutil.copy(real.folder / CONFIG, run)
        entries.append(Entry(f"task {env}", f"agent {agent}", seed, run.name, 475))
    Manifest("agent 3", entries).write(study)
    code = (
        "import worldmodel as wm; s = wm.Study('.'); str(s); s.table.to_csv(); wm.plot(s, 'p.png')"
    )
    yield "seconds for the table and plot of 1,000 runs", _seconds(["-c", code], study)
    (study / MANIFEST).unlink()
    command = ["-m", "worldmodel", "plot", "."]
    yield "seconds for the plot of 1,000 loose runs as one line", _seconds(command, study)


def workers(scratch: Path, steps: int = 30_000) -> Figures:
    """Needs two idle cores. The time includes starting the workers, the table and the plot."""
    study = partial(wm.compare, "FrozenLake-v1", "q-learning")
    study(1, steps=1, workers=0, out=scratch / "warm")  # imports, and compiles the solver
    seconds = []
    for count in 1, 2:
        started = time.perf_counter()
        study(8, steps=steps, workers=count, out=scratch / str(count))
        seconds.append(time.perf_counter() - started)
        yield f"seconds for 8 runs, workers={count}", seconds[-1]
    yield "speed-up from two workers", seconds[0] / seconds[1]


def _seconds(arguments: list[str], folder: Path) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - started


def main(
    parts: tuple[Literal["coverage", "reports", "workers"], ...] = (
        "coverage",
        "reports",
        "workers",
    ),
    out: Path = Path("runs/benchmarks/studies.csv"),
) -> None:
    figures = (
        dict(csv.reader(out.read_text().splitlines())) if out.exists() else {"measure": "value"}
    )
    for measure in coverage, reports, workers:
        if measure.__name__ in parts:
            with TemporaryDirectory() as scratch:
                for name, value in measure(Path(scratch)):
                    figures[name] = f"{value:.3g}"
                    print(f"{name}: {figures[name]}", flush=True)
    with out.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(figures.items())


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
