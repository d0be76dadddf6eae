"""From settings and a recipe to a trainer, and how it learns from steps that it did not take."""

import numpy as np

from worldmodel.core.history import History
from worldmodel.core.protocols import Agent, Task
from worldmodel.core.spaces import Spaces
from worldmodel.core.trainer import Trainer
from worldmodel.experiments.agents import Recipe
from worldmodel.experiments.settings import Settings
from worldmodel.models.memory import memory_needed
from worldmodel.planners.agent import ModelBasedAgent

HIGHEST_GAMMA = 0.9999
"""A learned model may hold an endless paying cycle, so its values are always discounted."""
OFFLINE_CAUTION = 4.0
PICTURE_MEMORY = 3
GRID_MEMORY = 5
"""On a grid, a slow thing stays put for several steps, and only they show when it will move."""


def make_trainer(spaces: Spaces, recipe: Recipe, settings: Settings, logged: int) -> Trainer:
    # With no real step to come, nothing will ever correct the model's errors.
    caution = OFFLINE_CAUTION if settings.steps == 0 else 1.0
    gamma = min(settings.gamma, HIGHEST_GAMMA)

    def make_agent(history: History) -> Agent:
        task = Task(
            history, gamma, settings.seed, settings.effort, caution, settings.device, settings.steps
        )
        return recipe(task)

    def choose_memory(trainer: Trainer) -> int:
        agent, depth = trainer.agent, trainer.history.depth
        if settings.memory is not None or not isinstance(agent, ModelBasedAgent):
            return depth
        return memory_needed(agent.model, trainer.real.data, trainer.learned) or depth

    depth, frame = settings.memory or 0, spaces.observations.layout.frame
    if settings.memory is None and frame and recipe.has_networks:
        depth = GRID_MEMORY if frame.bits else PICTURE_MEMORY
    trainer = Trainer(spaces, make_agent, choose_memory, depth, settings.reward_free)
    trainer.logged = logged
    return trainer


def has_model(trainer: Trainer) -> bool:
    return isinstance(trainer.agent, ModelBasedAgent)


def study(trainer: Trainer, records: np.ndarray) -> None:
    """Teach a fresh trainer. An agent with no model gets the updates that each step is due."""
    if has_model(trainer):
        trainer.cram(records)
    else:
        trainer.relive(records, None)
        trainer.improve()
