"""One run's returns over time, whoever logged them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from worldmodel.experiments.folders import RunFolder
from worldmodel.reports.statistics import Censored

Axis = Literal["steps", "seconds"]
Kind = Literal["evaluation", "training"]


@dataclass(frozen=True, eq=False)
class Trace:
    env: str
    """Empty if the log does not say."""
    agent: str
    source: Path
    steps: np.ndarray
    returns: np.ndarray
    seconds: np.ndarray | None
    target: float | None = None
    kind: Kind = "evaluation"
    self_play: bool = False
    """Its steps are moves, and its returns are scores in a match."""

    @classmethod
    def of_run(cls, folder: Path, env: str, agent: str, target: float | None) -> "Trace":
        points = [point for point in RunFolder(folder).read_curve() if point.returns]
        rows = np.array([(point.steps, point.mean_return, point.seconds) for point in points])
        steps, returns, seconds = rows.reshape(-1, 3).T
        return cls(env, agent, folder, steps, returns, seconds, target)

    def solved_from(self, target: float) -> int | None:
        """The first point from which every return meets the target."""
        first = np.flatnonzero(self.returns < target).max(initial=-1) + 1
        return int(first) if first < len(self.returns) else None


def until_solved(traces: Sequence[Trace], target: float, axis: Axis) -> Censored:
    firsts = [trace.solved_from(target) for trace in traces]
    times = [
        getattr(trace, axis)[-1 if first is None else first]
        for trace, first in zip(traces, firsts, strict=True)
    ]
    return Censored(np.array(times), np.array([first is not None for first in firsts]))


def grouped(traces: Iterable[Trace]) -> dict[str, dict[str, list[Trace]]]:
    """The seeds of each agent on each environment."""
    groups: dict[str, dict[str, list[Trace]]] = defaultdict(dict)
    for trace in traces:
        groups[trace.env].setdefault(trace.agent, []).append(trace)
    return dict(groups)


def common_target(agents: dict[str, list[Trace]]) -> float | None:
    """Agents are held to one target: the highest, if they were given different ones."""
    targets = {trace.target for seeds in agents.values() for trace in seeds}
    return max((target for target in targets if target is not None), default=None)
