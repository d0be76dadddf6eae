"""From whatever `plot` is given to labelled traces."""

import logging
import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from worldmodel.errors import DataError, SettingsError
from worldmodel.experiments.folders import CONFIG, CURVE, RunFolder
from worldmodel.experiments.manifest import MANIFEST
from worldmodel.reports.sb3_logs import EVALUATIONS, MONITOR, read_logs
from worldmodel.reports.study import Study
from worldmodel.reports.traces import Kind, Trace

log = logging.getLogger(__name__)

Sources = Any
"""A study, a run, a folder or a log; a list of those; or a mapping from labels to them."""


def read_traces(sources: Sources, wanted: Kind | None) -> list[Trace]:
    found = {label: _read(source, label, wanted) for label, source in _labelled(sources).items()}
    uses = Counter(agent for traces in found.values() for agent in {t.agent for t in traces})
    traces = [
        replace(trace, agent=f"{label}: {trace.agent}") if uses[trace.agent] > 1 else trace
        for label, traces in found.items()
        for trace in traces
    ]
    # Logs that do not name their environment join the only one that is named.
    named = {trace.env for trace in traces} - {""}
    return [replace(trace, env=min(named)) for trace in traces] if len(named) == 1 else traces


def _labelled(sources: Sources) -> dict[str, Any]:
    if isinstance(sources, Mapping):
        labelled = {str(label): source for label, source in sources.items()}
    else:
        listed = sources if isinstance(sources, list | tuple) else [sources]
        paths = {_path(source): source for source in listed}
        names = Counter(path.name for path in paths)
        labelled = {}
        for path, source in paths.items():
            above = path.parent if names[path.name] == 1 else os.path.commonpath(paths)
            labelled[str(path.relative_to(above))] = source
    if not labelled:
        raise SettingsError("there is nothing to plot: give a study or a folder")
    return labelled


def _path(source: Any) -> Path:
    folder = getattr(source, "folder", source)
    if not isinstance(folder, str | os.PathLike):
        raise SettingsError(f"plot takes studies, runs and folders, not a {type(source).__name__}")
    return Path(folder).expanduser().resolve()


def _read(source: Any, label: str, wanted: Kind | None) -> list[Trace]:
    path = _path(source)
    if isinstance(source, Study):
        traces = source.runs
    elif path.exists():
        traces = _search(path, label, wanted)
    else:
        raise DataError(f"there is no folder {path}")
    if not any(len(trace.steps) for trace in traces):
        logs = {None: f"{MONITOR} or {EVALUATIONS}", "training": MONITOR, "evaluation": EVALUATIONS}
        raise DataError(
            f"{path} holds no returns: no evaluated run, and no {logs[wanted]} with any"
        )
    for trace in traces:
        if not len(trace.steps):
            log.warning("%r holds no returns, and is left out", str(trace.source))
    return [trace for trace in traces if len(trace.steps)]


def _search(root: Path, label: str, wanted: Kind | None) -> list[Trace]:
    """A study keeps its own labels. Other runs take the folder's, unless their agents differ."""
    studies, runs, files = [], [], [root]
    for name, children, names in os.walk(root):
        folder = Path(name)
        children.sort()
        if MANIFEST in names:
            within = "" if folder == root else f"{folder.relative_to(root)}: "
            studies += [replace(trace, agent=within + trace.agent) for trace in Study(folder).runs]
            children.clear()
        elif CONFIG in names and CURVE in names:
            config = RunFolder(folder).read_config()
            settings = config.settings
            trace = Trace.of_run(folder, config.env, settings.agent, settings.target)
            runs.append(replace(trace, self_play=config.game is not None))
        else:
            files += [folder / name for name in names]
    logs = read_logs(files, label, wanted)
    if len({trace.agent for trace in runs}) == 1 and not logs:
        runs = [replace(trace, agent=label) for trace in runs]
    return studies + runs + logs
