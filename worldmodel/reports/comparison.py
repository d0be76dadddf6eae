"""`compare`: run a study, and leave its table and plot beside its runs."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from worldmodel.errors import RunError
from worldmodel.experiments.design import Design, lay_out, read_file
from worldmodel.experiments.folders import slug
from worldmodel.experiments.manifest import MANIFEST
from worldmodel.experiments.studies import conduct
from worldmodel.reports.figures import writing
from worldmodel.reports.plots import plot
from worldmodel.reports.study import Study

CSV, MARKDOWN, PLOT = "table.csv", "table.md", "plot.png"


def compare(
    envs: Any,
    agents: Any = None,
    seeds: int | Sequence[int] | None = None,
    *,
    steps: int | Sequence[int | None] | Mapping[str, int] | None = None,
    baseline: str | None = None,
    out: str | PathLike[str] | None = None,
    workers: int | None = None,
    ray: str | None = None,
    **settings: Any,
) -> Study:
    """Train every agent on every environment with every seed. Only what is missing is run.

    Args:
        envs: what `train` takes, a list of those, or a mapping from labels to them.
            Or a TOML file that holds these arguments; any that are also given here win.
        agents: the same for agents; "auto" and "dqn" by default. An agent or an environment
            may be a dict with its own settings, such as `{"agent": "dqn", "effort": 4}`.
        seeds: how many (5 by default), or which.
        steps: one budget, or one for each agent. Without it, each run stops by itself.
        baseline: the label to compare with. By default the first model-free learner.
        out: the study's folder. By default one under `runs/`, named for what it compares.
        workers: processes; by default one for each core. 0 runs in this process.
        ray: the address of a Ray cluster to run on instead, or "auto".
        settings: any other of `Settings`, and `eval_env`, for all runs. With
            `tensorboard=True`, each run also writes event files into its folder.
    """
    is_file = isinstance(envs, str | PathLike) and str(envs).lower().endswith(".toml")
    arguments = read_file(Path(envs)) if is_file else {"envs": envs}
    given = {"agents": agents, "seeds": seeds, "steps": steps, "baseline": baseline, "out": out}
    arguments |= {name: value for name, value in given.items() if value is not None} | settings
    out = arguments.pop("out", Path("runs", slug(Path(envs).stem)) if is_file else None)
    design = lay_out(**arguments)
    folder = Path(out or _default_folder(design)).expanduser().absolute()
    for name in CSV, MARKDOWN, PLOT:
        if (folder / name).exists() and not (folder / MANIFEST).exists():
            raise RunError(f"{folder} is no study, and its {name} would be overwritten")

    conduct(design, folder, workers, ray)
    study = Study(folder)
    with writing(folder / CSV):
        (folder / CSV).write_text(study.table.to_csv(), "utf-8")
        (folder / MARKDOWN).write_text(study.table.to_markdown(), "utf-8")
        (folder / PLOT).unlink(missing_ok=True)
    if not study.runs:
        raise RunError(f"every run failed: {study.table.failures[0]}")
    plot(study, out=folder / PLOT)
    return study


def _default_folder(design: Design) -> Path:
    envs = dict.fromkeys(cell.env_label for cell in design.cells)
    agents = dict.fromkeys(cell.agent_label for cell in design.cells)
    return Path("runs", slug(f"{'-'.join(envs)}-{'-vs-'.join(agents)}"))
