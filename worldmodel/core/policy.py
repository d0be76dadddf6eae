"""A trained agent as its user meets it: in the environment's own spaces."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from worldmodel.core.history import History
from worldmodel.core.spaces import Spaces


class Policy:
    """Acts greedily, and keeps whatever memory of the episode the agent needs."""

    def __init__(
        self,
        choose: Callable[[np.ndarray, np.ndarray], np.ndarray],
        history: History,
        spaces: Spaces,
    ) -> None:
        self._choose, self.history, self.spaces = choose, history, spaces
        self.reset()

    def reset(self) -> None:
        """Call this at the start of each episode."""
        self._last: tuple[np.ndarray, np.ndarray] | None = None

    def act(self, observation: Any, info: Mapping[str, Any] | None = None) -> Any:
        """A member of the action space, among those that `info["action_mask"]` allows."""
        seen = self.spaces.observations.encode(observation)
        state = self.history.push(*self._last, seen) if self._last else self.history.start(seen)
        action = self.spaces.actions.decode(self._choose(state, self.spaces.mask(info)))
        if self.history.depth:
            self._last = state, self.spaces.actions.encode(action)
        return action
