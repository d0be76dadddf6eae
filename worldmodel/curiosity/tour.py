"""How a neural agent searches a grid whose frames keep coming back: by counting them."""

from dataclasses import replace

import numpy as np

from worldmodel.core.history import History
from worldmodel.core.protocols import Task
from worldmodel.core.replay import Replay
from worldmodel.core.transitions import Transitions
from worldmodel.curiosity.optimism import Optimism
from worldmodel.curiosity.seeker import lead_until
from worldmodel.models.counts import CountModel

RECENT = 512
"""Frames come back if, of this many of the latest, under half are distinct."""
ENOUGH_REWARDS = 20
"""Until it has met this many, a network has too few examples to find its own way back."""


class Tour:
    """Gathers as the counts agent would, with each frame as a state.

    A network is sure of a move long before it has tried it everywhere, so its doubt does not
    lead to the one place where that move pays. Counts do.
    """

    persists = ("model", "optimism", "leads", "until", "_fitted")

    def __init__(self, task: Task) -> None:
        self._history = task.history
        bare = replace(task, history=History(task.history.observations, task.actions))
        self.model = CountModel(bare)
        self.optimism = Optimism(bare, self.model, None)
        self.leads, self.until, self._fitted = False, 0.0, False

    def study(self, data: Transitions[np.ndarray]) -> None:
        only_endings_pay = not data.reward[~data.terminated].any()
        self.leads, self._fitted = only_endings_pay and self._frames_recur(data), False
        found = np.count_nonzero(data.reward)
        self.until = lead_until(data, aimless=not found, eager=bool(found < ENOUGH_REWARDS))

    def _frames_recur(self, data: Transitions[np.ndarray]) -> bool:
        frames = self._history.latest(data.state[-RECENT:])
        return len({frame.tobytes() for frame in frames}) < len(frames) / 2

    def steer(self, replay: Replay, state: np.ndarray, mask: np.ndarray) -> np.ndarray | None:
        if len(replay) >= self.until:
            return None
        if not self._fitted:
            self.model.fit(replay.bare.data)
            self._fitted = True
        return self.optimism.steer(replay.bare, self._history.latest(state), mask)
