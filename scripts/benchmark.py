"""Real steps and CPU seconds to solve each task, beside Stable-Baselines3.

Each seed is saved as it finishes, and what is already saved is not run again.
docs/benchmarks.md states the protocol.
"""

import contextlib
import json
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median
from typing import Literal

import blackjack
import sb3_peers
import torch
import tyro
from tasks import ROWS

import worldmodel as wm

RESULTS = Path(__file__).parents[1] / "runs" / "benchmarks" / "steps.jsonl"
ROUNDING = 1e-9


def train(row: str, agent: str, seed: int, steps: int, **settings) -> wm.Run:
    with tempfile.TemporaryDirectory() as out:
        env = ROWS[row].env or row
        if ROWS[row].logged:
            log = wm.train(env, "random", steps=steps, seed=seed, out=f"{out}/log", eval_episodes=0)
            return wm.train(None, agent, data=log, seed=seed, out=f"{out}/run", **settings)
        return wm.train(env, agent, steps=steps, seed=seed, out=out, device="cpu", **settings)


def final_score(row: str, agent: str, effort: float, seed: int, steps: int) -> dict:
    """Our test: the last agent, after a fixed number of steps."""
    train(row, agent, seed, 60, eval_episodes=0, effort=0.01)  # imports and compiles
    run = train(row, agent, seed, steps, eval_episodes=0, effort=effort)
    if row == "Blackjack-v1":
        score = blackjack.expected_return(run.agent.act)
    else:
        result = wm.evaluate(run.agent, ROWS[row].env or row)
        score = result.mean if result.exact is None else result.exact
    return {"steps": steps, "score": score, "seconds": run.seconds}


def first_crossing(row: str, agent: str, effort: float, seed: int, steps: int) -> dict:
    """The easier test that the peers get: the first evaluation that passes."""
    points = []

    class Crossed(Exception):
        pass

    def check(point: wm.Point) -> None:
        points.append(point)
        if point.mean_return >= ROWS[row].threshold:
            raise Crossed

    with contextlib.suppress(Crossed):
        train(row, agent, seed, steps, eval_episodes=20, effort=effort, callback=check)
    return {
        "steps": points[-1].steps,
        "score": points[-1].mean_return,
        "seconds": points[-1].seconds,
    }


@dataclass(frozen=True)
class Benchmark:
    """Run rows of the benchmark, and print all that is saved for them."""

    rows: tyro.conf.Positional[tuple[Literal[tuple(ROWS)], ...]] = ()
    """Without any, only print."""
    agent: str = "auto"
    effort: float = 1.0
    steps: Literal["budget", "aim", "tenfold"] | int = "budget"
    crossing: bool = False
    """Stop at the first evaluation that passes, as the peers do."""
    seeds: tuple[int, ...] | None = None
    """Without it, 0 to 4."""
    peer_seeds: int = 5
    """How many seeds of Stable-Baselines3 to run, where it has tuned settings."""
    results: Path = RESULTS

    def saved(self) -> list[dict]:
        lines = self.results.read_text().splitlines() if self.results.exists() else []
        return [json.loads(line) for line in lines]

    def ensure(self, measure, **key) -> None:
        if any(key.items() <= entry.items() for entry in self.saved()):
            return
        result = {name: round(value, 4) for name, value in measure().items()}
        line = json.dumps(key | result)
        self.results.parent.mkdir(parents=True, exist_ok=True)
        with self.results.open("a") as file:
            file.write(line + "\n")
        print(line, flush=True)

    def run_row(self, name: str) -> None:
        row, test = ROWS[name], first_crossing if self.crossing else final_score
        steps = self.steps if isinstance(self.steps, int) else getattr(row, self.steps)
        label = self.agent + (f" effort {self.effort:g}" if self.effort != 1 else "")
        for seed in range(row.seeds) if self.seeds is None else self.seeds:
            measure = partial(test, name, self.agent, self.effort, seed, steps)
            self.ensure(
                measure,
                row=name,
                agent=label,
                test="crossing" if self.crossing else steps,
                seed=seed,
            )
        peers = [peer for peer in sb3_peers.PEERS if peer.env == name]
        for peer, seed in product(peers, range(self.peer_seeds)):
            measure = partial(sb3_peers.first_crossing, peer, row.threshold, seed)
            self.ensure(
                measure, row=name, agent=f"SB3 {peer.algorithm}", test="crossing", seed=seed
            )

    def report(self) -> None:
        groups = defaultdict(list)
        for entry in self.saved():
            groups[entry["row"], entry["agent"], entry["test"]].append(entry)
        print("| task | agent | test | real steps | seeds that pass | return | CPU seconds |")
        print("|---|---|---|--:|--:|--:|--:|")
        for name in self.rows or ROWS:
            for (row, agent, test), runs in groups.items():
                if row == name:
                    passed = sum(run["score"] >= ROWS[row].threshold - ROUNDING for run in runs)
                    steps, score, seconds = (
                        median(run[key] for run in runs) for key in ("steps", "score", "seconds")
                    )
                    kind = "first crossing" if test == "crossing" else "final"
                    cells = row, agent, kind, f"{steps:,.0f}", f"{passed} of {len(runs)}"
                    print("|", " | ".join([*cells, f"{score:.4g}", f"{seconds:.1f}"]), "|")


if __name__ == "__main__":
    torch.set_num_threads(1)
    benchmark = tyro.cli(Benchmark)
    for name in benchmark.rows:
        benchmark.run_row(name)
    benchmark.report()
