"""A policy for a new reward, from the model alone."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from torch import Tensor

from worldmodel.core.policy import Policy
from worldmodel.core.protocols import Prediction
from worldmodel.core.trainer import read_reward
from worldmodel.models.dream import WorldModel
from worldmodel.models.rewarded import Rewarded
from worldmodel.planners.agent import MakePlanner

ROUNDS = 3
"""A planner that starts from nothing needs more than one round."""


def plan_for(
    reward: Callable[[Any, Any, Any], float], model: WorldModel, make_planner: MakePlanner
) -> Policy:
    task, data, latest = model.task, model.data, model.task.history.latest
    observation, action = model.spaces.observations.decode, model.spaces.actions.decode

    def score(states: np.ndarray, actions: np.ndarray, following: np.ndarray) -> np.ndarray:
        steps = map(observation, latest(states)), map(action, actions), map(observation, following)
        return np.array([read_reward(value) for value in map(reward, *steps)])

    def imagined(states: Tensor, actions: Tensor, step: Prediction) -> Tensor:
        arrays = (tensor.cpu().numpy() for tensor in (states, actions, step.observation))
        return task.tensor(score(*arrays))

    planner = make_planner(task, Rewarded(model.core, imagined))
    data = data._replace(reward=score(data.state, data.action, latest(data.next_state)))
    for _ in range(ROUNDS):
        planner.plan(data)
    return Policy(partial(planner.act, explore=False), task.history, model.spaces)
