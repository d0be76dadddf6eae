"""From an agent's name, or a user's own classes, to its parts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from worldmodel.core.grids import MOST_CHOICES, MOST_GRID_DIMENSIONS, Choices
from worldmodel.core.layout import Layout
from worldmodel.core.protocols import Agent, Curiosity, Model, Planner, Task
from worldmodel.curiosity.disagreement import Disagreement
from worldmodel.curiosity.optimism import Optimism
from worldmodel.curiosity.self_model import SelfModel
from worldmodel.errors import SettingsError, suggest
from worldmodel.experiments.sb3 import BASELINES
from worldmodel.learners import model_free
from worldmodel.models.counts import CountModel
from worldmodel.models.neural import NeuralModel
from worldmodel.models.pixels import PixelModel
from worldmodel.planners import imagination
from worldmodel.planners.agent import ModelBasedAgent
from worldmodel.planners.backprop import BackpropUntilAnEnding
from worldmodel.planners.exact import ExactPlanner
from worldmodel.planners.mpc import MPC
from worldmodel.planners.tree_search import TreeSearch

AgentSpec = str | type | Sequence[str | type]
"""A name; a user's agent, model or planner class; or parts, such as `(MyModel, "mpc")`."""


def _neural(task: Task) -> Model:
    return PixelModel(task) if task.states.frame else NeuralModel(task)


def _actor_critic(task: Task, model: Model) -> Planner:
    if isinstance(model, NeuralModel) and not (task.states.sizes or task.actions.sizes):
        return BackpropUntilAnEnding(task, model)
    return imagination.actor_critic(task, model)


MODELS: dict[str, Any] = {"counts": CountModel, "neural": _neural}
PLANNERS: dict[str, Any] = {
    "value-iteration": partial(ExactPlanner, method="value-iteration"),
    "policy-iteration": partial(ExactPlanner, method="policy-iteration"),
    "q-learning": imagination.q_learning,
    "actor-critic": _actor_critic,
    "mpc": MPC,
    "tree-search": TreeSearch,
}
CURIOSITIES: dict[str, Any] = {
    "none": None,
    "optimism": Optimism,
    "disagreement": Disagreement,
    "self-model": SelfModel,
}
MODEL_FREE: dict[str, Callable[[Task], Agent]] = {
    "random": model_free.RandomAgent,
    "q-learning": model_free.TabularQ,
    "dqn": model_free.dqn,
    "sac": model_free.sac,
    **BASELINES,
}

MOST_FEATURES = 10_000
MOST_PIXELS = 256 * 256 * 4
MOST_COUNTED_STATES = 50_000
"""Beyond this many possible states, `auto` needs a model that generalises."""


@dataclass(frozen=True)
class Recipe:
    """An agent's parts: one if it is model-free, or else a model, a planner and a curiosity."""

    parts: tuple[str | type, ...]

    @property
    def name(self) -> str:
        names = [part if isinstance(part, str) else part.__name__ for part in self.parts]
        usual = "optimism" if names[0] == "counts" else "none"
        return "+".join(names[:2] if names[2:] == [usual] else names)

    @property
    def has_networks(self) -> bool:
        return bool({"neural", "actor-critic", "mpc", "tree-search", "dqn", "sac"} & {*self.parts})

    @property
    def is_built_in(self) -> bool:
        return all(isinstance(part, str) for part in self.parts)

    def __call__(self, task: Task) -> Agent:
        tables = [MODEL_FREE] if len(self.parts) == 1 else [MODELS, PLANNERS, CURIOSITIES]
        makers = [
            table[part] if isinstance(part, str) else part
            for part, table in zip(self.parts, tables, strict=True)
        ]
        return makers[0](task) if len(makers) == 1 else ModelBasedAgent(task, *makers)


def resolve(spec: AgentSpec, states: Layout, actions: Layout) -> Recipe:
    """Fill in what `spec` leaves open, and refuse a combination that cannot work."""
    recipe = _complete(_split(spec), states, actions)
    if obstacle := _obstacle(recipe, states, actions):
        every = [[model, planner] for model in MODELS for planner in PLANNERS]
        every += [[name] for name in MODEL_FREE]
        others = [_complete(parts, states, actions) for parts in every]
        workable = [other.name for other in others if not _obstacle(other, states, actions)]
        raise SettingsError(
            f"{recipe.name} cannot work here: {obstacle}. These can: {', '.join(workable)}"
        )
    return recipe


def _split(spec: AgentSpec) -> list[Any]:
    if isinstance(spec, str):
        return [name.strip() for name in spec.lower().split("+")]
    if isinstance(spec, type):
        return [spec]
    if isinstance(spec, Sequence) and spec:
        return list(spec)
    raise SettingsError(f"an agent is a name, a class, or a tuple of them, not {spec!r}")


def _complete(parts: list[Any], states: Layout, actions: Layout) -> Recipe:
    choosable = actions.count <= imagination.MOST_LISTED_ACTIONS
    countable = states.count <= MOST_COUNTED_STATES and actions.count <= MOST_CHOICES
    model = "counts" if countable else "neural"
    learner = "q-learning" if choosable else "actor-critic"
    match parts:
        case ["auto"]:
            parts = [model, "value-iteration"] if countable else [model, learner, "disagreement"]
        case [type() as own] if issubclass(own, Model):
            parts = [own, "value-iteration" if countable else learner]
        case [type() as own] if issubclass(own, Planner):
            parts = [model, own]
        case [str() as alone] if alone in MODELS or (alone in PLANNERS and alone not in MODEL_FREE):
            raise SettingsError(f"{alone} is only part of an agent: write MODEL+PLANNER")
        case [alone]:
            _check(alone, "agent", ["auto", *MODEL_FREE], Agent)
            return Recipe((alone,))
    if len(parts) == 2:
        parts = [*parts, "optimism" if parts[0] == "counts" else "none"]
    if len(parts) != 3:
        raise SettingsError(f"an agent is MODEL+PLANNER[+CURIOSITY], not {len(parts)} parts")
    _check(parts[0], "model", list(MODELS), Model)
    _check(parts[1], "planner", list(PLANNERS), Planner)
    _check(parts[2], "curiosity", list(CURIOSITIES), Curiosity)
    return Recipe(tuple(parts))


def _check(part: Any, role: str, names: list[str], protocol: type) -> None:
    if isinstance(part, str):
        if part not in names:
            raise SettingsError(f"unknown {role} {part!r}: {suggest(part, names)}")
    elif not (isinstance(part, type) and issubclass(part, protocol)):
        methods = ", ".join(name for name in vars(protocol) if not name.startswith("_"))
        raise SettingsError(f"{part!r} is no {role}: that is a class with the methods {methods}")


def _too_wide(states: Layout) -> str | None:
    frame = states.frame
    if frame and frame.size > MOST_PIXELS:
        return f"its networks take frames of {MOST_PIXELS:,} values at most, not {frame.size:,}"
    if (features := frame.beside if frame else states.features) > MOST_FEATURES:
        return f"its networks take {MOST_FEATURES:,} features at most, not {features:,}"
    return None


def _obstacle(recipe: Recipe, states: Layout, actions: Layout) -> str | None:
    if recipe.name in BASELINES:
        return BASELINES[recipe.name].obstacle(actions)
    parts = set(recipe.parts)
    tabular = bool(parts & {"counts", "value-iteration", "policy-iteration"})
    tabular |= recipe.parts == ("q-learning",)
    continuous = int((~states.whole).sum())
    if tabular and continuous > MOST_GRID_DIMENSIONS:
        return f"a grid covers {MOST_GRID_DIMENSIONS} continuous numbers at most, not {continuous}"
    lists_actions = tabular or parts & {"q-learning", "dqn", "tree-search"}
    if lists_actions and Choices.count(actions) > MOST_CHOICES:
        return f"it lists every action, and there are more than {MOST_CHOICES:,}"
    if recipe.has_networks and (obstacle := _too_wide(states)):
        return obstacle
    if states.frame and "tree-search" in parts:
        return "it takes no grids or pictures"
    if states.frame and tabular and "neural" in parts:
        return "frames that a model imagines cannot all be listed"
    if "counts" in parts and parts & {"actor-critic", "mpc"}:
        return "that planner needs a model that generalises"
    if "optimism" in parts and "counts" not in parts:
        return "optimism needs the counts model"
    if parts & {"self-model", "disagreement"} and "neural" not in parts:
        return "that curiosity needs the neural model"
    return None
