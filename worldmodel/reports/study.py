"""A study's results, as read from its folder."""

from collections import Counter
from functools import cached_property
from os import PathLike
from pathlib import Path

from worldmodel.experiments.manifest import FINISHED, Entry, Manifest
from worldmodel.reports.summary import Row, summarise
from worldmodel.reports.tables import Table
from worldmodel.reports.traces import Trace, grouped


class Study:
    """What `compare` returns. `Study(folder)` reads one again.

    Attributes:
        runs: a `Trace` for each finished run. Its `source` is the run's folder.
        failures: an `Entry` for each of the others, with its `error`.
    """

    def __init__(self, folder: str | PathLike[str]) -> None:
        self.folder = Path(folder).expanduser().absolute()
        self._manifest = Manifest.read(self.folder)
        self.runs: list[Trace] = []
        self.failures: list[Entry] = []
        for entry in self._manifest.runs:
            path = self.folder / entry.folder
            if (path / FINISHED).exists():
                self.runs.append(Trace.of_run(path, entry.env, entry.agent, entry.target))
            else:
                entry.error = entry.error or "it has not finished"
                self.failures.append(entry)

    @cached_property
    def table(self) -> Table:
        entries, finished = self._manifest.runs, grouped(self.runs)
        agents = dict.fromkeys(entry.agent for entry in entries)
        rows: list[Row] = []
        for env in dict.fromkeys(entry.env for entry in entries):
            seeds = {agent: finished.get(env, {}).get(agent, []) for agent in agents}
            failed = Counter(entry.agent for entry in self.failures if entry.env == env)
            rows += summarise(env, seeds, failed, self._manifest.baseline)
        failures = [
            f"{e.agent} on {e.env}, seed {e.seed}, failed: {e.error}" for e in self.failures
        ]
        return Table(rows, failures)

    def __repr__(self) -> str:
        return str(self.table)

    def _repr_markdown_(self) -> str:
        return self.table.to_markdown()
