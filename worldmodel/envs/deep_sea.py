"""DeepSea, the test of deep exploration from Osband and others' behaviour suite."""

import numpy as np

from worldmodel.envs.tabular import Outcome, TabularEnv
from worldmodel.mdp import checks

TREASURE = 1.0
COST_OF_THE_DIVE = 0.01  # for going right at every step


class DeepSea(TabularEnv):
    """Sink one row a step from the top left of a square, going left for free or right at a cost.

    Only going right at all `size` steps finds the treasure, for a return of 0.99. The
    observation is `row * size + column`.

    Args:
        size: the side of the square, and the length of every episode.
        shuffle_seed: fixes which of the two actions goes right in each cell.
    """

    def __init__(self, size: int = 30, shuffle_seed: int = 0) -> None:
        checks.count("size", size)
        self.size = size
        self._right = np.random.default_rng(shuffle_seed).integers(2, size=size * size)
        super().__init__(start=np.eye(1, size * size)[0], actions=2)

    def outcomes(self, state: int, action: int) -> list[Outcome]:
        row, column = divmod(state, self.size)
        last = self.size - 1
        if action == self._right[state]:
            reward = TREASURE * (row == column == last) - COST_OF_THE_DIVE / self.size
            column = min(column + 1, last)
        else:
            reward, column = 0.0, max(column - 1, 0)
        return [Outcome(1.0, min(row + 1, last) * self.size + column, reward, row == last)]
