"""The model-based agent: a model, a planner, and perhaps curiosity."""

from collections.abc import Callable

import numpy as np

from worldmodel.core.protocols import Curiosity, Model, Planner, Task
from worldmodel.core.replay import Replay

WHIM_CHANCE = 0.01
LONGEST_WHIM = 40, 120
"""From early in an episode to late in it, when the policy has shown what it does."""
MOST_CAUGHT_UP = 4
"""Rounds of planning that were skipped are made up for, up to this many."""

MakeModel = Callable[[Task], Model]
MakePlanner = Callable[[Task, Model], Planner]
MakeCuriosity = Callable[..., Curiosity]


class ModelBasedAgent:
    persists = ("model", "planner", "curiosity", "rng", "planned", "owed", "whim", "whim_ends")

    def __init__(
        self, task: Task, model: MakeModel, planner: MakePlanner, curiosity: MakeCuriosity | None
    ) -> None:
        self.task, self.make_model, self.make_planner = task, model, planner
        self.model = model(task)
        self.planner = planner(task, self.model)
        self.curiosity = curiosity(task, self.model, planner) if curiosity else None
        self.rng, self.planned = task.rng("first steps"), False
        self.owed = 0
        self.whim, self.whim_ends = np.zeros(task.actions.width), 0

    def act(self, state: np.ndarray, mask: np.ndarray) -> np.ndarray:
        if not self.planned:
            return self.task.actions.sample(self.task.rng("untrained"), mask)
        return self.planner.act(state, mask, False)

    def explore(self, replay: Replay, state: np.ndarray, mask: np.ndarray) -> np.ndarray:
        action = self.curiosity.steer(replay, state, mask) if self.curiosity else None
        if action is not None:
            return action
        if not self.planned:
            return self.task.actions.sample(self.rng, mask)
        # Now and then a random action is held for a while. Single ones cancel out, and would
        # never take a careful policy to the places that it fears without cause.
        if self.rng.random() < WHIM_CHANCE:
            self.whim = self.task.actions.sample(self.rng, mask)
            age = replay.data.first[::-1].argmax()
            self.whim_ends = len(replay) + int(np.clip(age / 3, *LONGEST_WHIM) ** self.rng.random())
        if len(replay) < self.whim_ends and (not len(mask) or mask[int(self.whim[0])]):
            return self.whim
        return self.planner.act(state, mask, True)

    def improve(self, replay: Replay) -> float:
        data = replay.data
        error, self.owed = self.model.fit(data), self.owed + 1
        # Until rewards differ or an episode ends, every policy is as good as any other.
        if not self.planned or np.ptp(data.reward) or (data.terminated.any() and data.reward.any()):
            for _ in range(min(self.owed, MOST_CAUGHT_UP)):
                self.planner.plan(data)
            self.owed = 0
        self.planned = True
        if self.curiosity:
            self.curiosity.study(data)
        return error
