"""RiverSwim, after Strehl and Littman: a chain that rewards persistent exploration."""

import numpy as np

from worldmodel.envs.tabular import Outcome, TabularEnv
from worldmodel.errors import SettingsError

DOWNSTREAM = 0
BANK_REWARD = 0.005
SOURCE_REWARD = 1.0


class RiverSwim(TabularEnv):
    """Drift down (action 0) to a small sure reward, or swim up (action 1) to a large one.

    Args:
        size: the number of states. The swimmer starts in state 0, the lowest.
    """

    def __init__(self, size: int = 6) -> None:
        if not isinstance(size, int | np.integer) or size < 2:
            raise SettingsError(f"size must be a whole number from 2 up, not {size!r}")
        self.size = size
        super().__init__(start=np.eye(1, size)[0], actions=2)

    def outcomes(self, state: int, action: int) -> list[Outcome]:
        if action == DOWNSTREAM:
            return [Outcome(1.0, max(state - 1, 0), BANK_REWARD if state == 0 else 0.0)]
        if state == 0:
            return [Outcome(0.4, state), Outcome(0.6, state + 1)]
        if state == self.size - 1:
            return [Outcome(0.4, state - 1), Outcome(0.6, state, SOURCE_REWARD)]
        return [Outcome(0.05, state - 1), Outcome(0.6, state), Outcome(0.35, state + 1)]
