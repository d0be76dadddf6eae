"""Model-based reinforcement learning for environments whose steps are dear."""

import importlib
from typing import TYPE_CHECKING, Any

from worldmodel.errors import WorldModelError

if TYPE_CHECKING:
    from worldmodel.core.protocols import Agent, Curiosity, Model, Planner, Prediction, Task
    from worldmodel.experiments.boards import TensorBoard
    from worldmodel.experiments.curves import Point
    from worldmodel.experiments.estimates import Estimate
    from worldmodel.experiments.evaluation import Evaluation, evaluate
    from worldmodel.experiments.logged import export
    from worldmodel.experiments.opening import load, reopen, start
    from worldmodel.experiments.run import Run
    from worldmodel.experiments.settings import Settings
    from worldmodel.experiments.training import resume, train
    from worldmodel.mdp import MDP, Grid, Solution, evaluate_policy, solve
    from worldmodel.reports.comparison import compare
    from worldmodel.reports.inspection import inspect
    from worldmodel.reports.plots import plot
    from worldmodel.reports.study import Study
    from worldmodel.reports.video import record

__version__ = "0.1.0"

# Names load on first use, so that `worldmodel --help` and the exact solver never wait for torch.
_NAMES = {
    "core.protocols": "Agent Curiosity Model Planner Prediction Task",
    "experiments.boards": "TensorBoard",
    "experiments.curves": "Point",
    "experiments.estimates": "Estimate",
    "experiments.evaluation": "Evaluation evaluate",
    "experiments.logged": "export",
    "experiments.opening": "load reopen start",
    "experiments.run": "Run",
    "experiments.settings": "Settings",
    "experiments.training": "resume train",
    "mdp": "MDP Grid Solution evaluate_policy solve",
    "reports.comparison": "compare",
    "reports.inspection": "inspect",
    "reports.plots": "plot",
    "reports.study": "Study",
    "reports.video": "record",
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names.split()}
__all__ = ["WorldModelError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'worldmodel' has no attribute {name!r}")
    return getattr(importlib.import_module(f"worldmodel.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
