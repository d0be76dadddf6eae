"""Kill runs at random moments and resume them, then measure the time that saving adds."""

import csv
import multiprocessing
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from typing import Any
from unittest.mock import patch

import gymnasium as gym
import numpy as np
import tyro

import worldmodel as wm
from worldmodel.experiments.folders import RunFolder

TASKS = {"tabular": ("Taxi-v4", 4000), "neural": ("CartPole-v1", 200)}
SAVING = (RunFolder, "create"), (RunFolder, "append"), (RunFolder, "write_curve"), (wm.Run, "save")


class Witness(gym.Wrapper):
    """Counts real steps in memory that outlives its process."""

    def __init__(self, env_id: str, count: Any) -> None:
        super().__init__(gym.make(env_id))
        self.count = count

    def step(self, action: Any) -> Any:
        outcome = self.env.step(action)
        self.count.value += 1
        return outcome


def kill_and_resume(env_id: str, steps: int, out: Path, delay: float) -> int | None:
    """The steps lost to a kill `delay` seconds after the first one. None if the run had ended."""
    forks = multiprocessing.get_context("fork")
    count = forks.RawValue("q")
    settings = {"steps": steps, "eval_env": env_id, "eval_episodes": 1, "out": out}
    victim = forks.Process(target=wm.train, args=(Witness(env_id, count),), kwargs=settings)
    victim.start()
    while victim.is_alive() and not count.value:
        time.sleep(0.001)
    victim.join(delay)
    victim.kill()
    victim.join()
    if victim.exitcode == 0:
        return None
    kept = wm.load(out).transitions
    run = wm.resume(out, env=env_id)
    unchanged = all(
        np.array_equal(old, new[: len(old)]) for old, new in zip(kept, run.transitions, strict=True)
    )
    if not (unchanged and run.steps == run.curve[-1].steps == steps and run.curve[-1].returns):
        raise SystemExit(f"{out} did not resume")
    return count.value - len(kept.reward)


def time_saving(env_id: str, steps: int, out: Path, **settings: Any) -> tuple[float, float]:
    """The wall seconds of a run, and those of them that were spent inside the calls that save."""
    spent = 0.0

    def timed(function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            nonlocal spent
            start = time.perf_counter()
            result = function(*arguments)
            spent += time.perf_counter() - start
            return result

        return call

    with ExitStack() as stack:
        for owner, name in SAVING:
            stack.enter_context(patch.object(owner, name, timed(getattr(owner, name))))
        start = time.perf_counter()
        wm.train(env_id, steps=steps, out=out, device="cpu", **settings)
        return time.perf_counter() - start, spent


def measure(task: str, kills: int, repeats: int, home: Path) -> dict[str, Any]:
    env_id, steps = TASKS[task]
    folders: Iterator[Path] = (home / f"{task}-{number}" for number in range(10**6))
    time_saving(env_id, 60, next(folders))  # compiles and imports what the others then find ready
    row: dict[str, Any] = {"task": task, "env": env_id, "steps": steps}
    for label, episodes in ("", 5), ("unevaluated_", 0):
        timings = [
            time_saving(env_id, steps, next(folders), seed=seed, eval_episodes=episodes)
            for seed in range(repeats)
        ]
        seconds = median(total for total, _ in timings)
        added = median(100 * saving / (total - saving) for total, saving in timings)
        row |= {f"{label}seconds": round(seconds, 2), f"{label}percent_added": round(added, 1)}
    rng, losses = np.random.default_rng(0), list[int]()
    while len(losses) < kills:
        lost = kill_and_resume(env_id, steps, next(folders), rng.uniform(0, 1.2 * seconds))
        losses += [] if lost is None else [lost]
    return row | {"kills_resumed": len(losses), "most_steps_lost": max(losses, default=0)}


def main(
    kills: int = 20, repeats: int = 3, out: Path = Path("runs/benchmarks/durability.csv")
) -> None:
    """Kills are shared between a tabular and a neural run. Times are medians over `repeats`."""
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent.parent) as home:  # a real disk, unlike /tmp
        rows = [measure(task, kills // len(TASKS), repeats, Path(home)) for task in TASKS]
    with out.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    print(out.read_text())


if __name__ == "__main__":
    tyro.cli(main)
