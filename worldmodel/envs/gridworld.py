"""Any map as an environment. The default is the 4×3 world of Russell and Norvig."""

from collections.abc import Sequence

from worldmodel.envs.tabular import Outcome, TabularEnv
from worldmodel.mdp.grid import FOUR_BY_THREE, MOVES, SLIP, STEP_REWARD, Grid


class GridWorld(TabularEnv):
    """Walk to an exit. The actions are up, right, down and left; the observation is the cell.

    Args:
        map: text or its lines: `.` is free, `#` a wall, `S` a start, and a number an exit.
        slip: the chance of going sideways, half of it to each side.
        step_reward: what every move pays. Entering an exit pays its number on top.
    """

    def __init__(
        self,
        map: str | Sequence[str] = FOUR_BY_THREE,
        slip: float = SLIP,
        step_reward: float = STEP_REWARD,
    ) -> None:
        self.grid = Grid.parse(map if isinstance(map, str) else "\n".join(map), slip, step_reward)
        self._outcomes = self.grid.outcomes()
        self._free = self.grid.free.ravel()
        super().__init__(self.grid.start, len(MOVES))

    def outcomes(self, state: int, action: int) -> list[Outcome]:
        if not self._free[state]:
            return [Outcome(1.0, state, terminated=True)]
        columns = (column[state, action].tolist() for column in self._outcomes)
        return [
            Outcome(chance, next_state, reward, not self._free[next_state])
            for chance, next_state, reward in zip(*columns, strict=True)
            if chance > 0
        ]
