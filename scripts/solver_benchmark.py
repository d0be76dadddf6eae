"""Time `solve` beside QuantEcon on each family of MDPs, in CPU seconds on one thread."""

import csv
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import mdp_families as families
import numpy as np
import tyro
from quantecon.markov import DiscreteDP
from scipy.sparse import csr_matrix
from scipy.stats import gmean

from worldmodel.mdp import MDP, solve

TOL = 1e-6
PI, MPI = "policy_iteration", "modified_policy_iteration"

# Each problem, with those of the peer's methods that can be its fastest there.
MAIN: dict[str, tuple[Callable[[], MDP], list[str]]] = {
    "garnet": (families.garnet, [MPI]),
    "maze": (families.maze, [MPI]),
    "inventory": (families.inventory, [PI]),
    "tandem": (families.tandem, [PI]),
}
OTHERS: dict[str, tuple[Callable[[], MDP], list[str]]] = {
    "garnet-20": (partial(families.garnet, 20, 3, 3), [PI, MPI]),
    "garnet-1000": (partial(families.garnet, 1000), [PI, MPI]),
    "garnet-deterministic": (partial(families.garnet, 50_000, 4, 1), [PI, MPI]),
    "maze-30": (partial(families.maze, 30), [PI, MPI]),
    "maze-rough": (partial(families.maze, 150, roughness=5), [PI, MPI]),
    "tandem-30": (partial(families.tandem, 30), [PI, MPI]),
    "dense": (families.dense, [PI, MPI]),
    "forest": (families.forest, [MPI]),
    "river": (families.river, [PI, MPI]),
    "pasture": (families.pasture, [PI, MPI]),
    "savings": (families.savings, [PI, MPI]),
    "maze-1000": (partial(families.maze, 1000), []),
}
PEER_LIMITS = {PI: 300, MPI: 10**6}  # iterations: its policy iteration can cycle among ties


def timed(job: Callable[[], Any]) -> tuple[float, Any]:
    """The median seconds of up to 9 runs, and the result. A slow job runs once."""
    seconds: list[float] = []
    while len(seconds) < 9 and sum(seconds) < 3:
        started = time.process_time()
        result = job()
        seconds.append(time.process_time() - started)
    return float(np.median(seconds)), result


def time_peer(mdp: MDP, method: str, optimum: np.ndarray) -> float:
    """Its seconds, or infinity if its values are wrong."""
    state, action = np.divmod(np.arange(mdp.R.size), mdp.actions)
    problem = DiscreteDP(mdp.R.ravel(), csr_matrix(mdp.P), mdp.gamma, state, action)
    seconds, result = timed(
        lambda: problem.solve(method, epsilon=TOL, max_iter=PEER_LIMITS[method])
    )
    return seconds if abs(result.v - optimum).max() <= 2 * TOL else np.inf


def measure(name: str, mdp: MDP, peer_methods: list[str]) -> dict[str, Any]:
    solve(mdp, tol=TOL)  # loads the kernels that this problem needs
    seconds, solution = timed(lambda: solve(mdp, tol=TOL))
    row = {
        "family": name,
        "states": mdp.states,
        "nonzeros": mdp.P.nnz,
        "seconds": f"{seconds:.3g}",
        "error_bound": f"{solution.error_bound:.2g}",
    }
    if peer_methods:
        peer, method = min((time_peer(mdp, one, solution.values), one) for one in peer_methods)
        row |= {"peer": method, "peer_seconds": f"{peer:.3g}", "speedup": round(peer / seconds, 1)}
    print(*row.values(), flush=True)
    return row


def main(out: Path = Path("runs/benchmarks/solver.csv"), only_main: bool = False) -> None:
    for method in (PI, MPI):  # compiles the peer's kernels
        time_peer(families.garnet(20), method, np.zeros(20))
    problems = MAIN if only_main else MAIN | OTHERS
    rows = [measure(name, build(), methods) for name, (build, methods) in problems.items()]
    print(
        f"geometric mean of the main four: {gmean([r['speedup'] for r in rows[: len(MAIN)]]):.1f}"
    )
    with out.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
