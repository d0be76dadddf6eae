"""A finite Markov decision process, and the ways to make one."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Self

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from worldmodel.errors import MDPError
from worldmodel.mdp import checks, sources
from worldmodel.mdp.grid import Grid


@dataclass(frozen=True, eq=False)
class MDP:
    """A finite MDP. The plain constructor checks and copies nothing; the `from_` ones check.

    Attributes:
        P: (S*A, S), row s*A+a. What a row lacks of 1 is the chance that the episode ends.
        R: (S, A), the expected reward.
        gamma: the discount, from 0 to 1.
        available: (S, A), true for the actions that a state has.
        start: (S,), the distribution of the first state, if it is known.
    """

    P: csr_array
    R: np.ndarray
    gamma: float
    available: np.ndarray
    start: np.ndarray | None = None

    @property
    def states(self) -> int:
        return self.R.shape[0]

    @property
    def actions(self) -> int:
        return self.R.shape[1]

    @property
    def available_rewards(self) -> np.ndarray:
        """R, with -inf for the actions that no maximum may pick."""
        return np.where(self.available, self.R, -np.inf)

    def action_values(self, values: np.ndarray) -> np.ndarray:
        """Q (S, A): one step, then `values` (S,)."""
        return self.available_rewards + self.gamma * (self.P @ values).reshape(self.R.shape)

    @classmethod
    def from_arrays(
        cls,
        P: Any,
        R: Any,
        gamma: float,
        *,
        available: ArrayLike | None = None,
        terminal: ArrayLike | None = None,
        ending: ArrayLike | None = None,
        start: ArrayLike | None = None,
    ) -> Self:
        """Check and copy an MDP.

        Args:
            P: (S, A, S), or (S*A, S) dense or sparse with row s*A+a.
            R: (S, A), or a reward for each transition in either of the forms of `P`.
            gamma: the discount, from 0 to 1.
            available: (S, A) booleans. A reward R[s, a] of -inf also rules an action out.
            terminal: (S,) booleans, the states in which nothing more happens or is paid.
            ending: (S, A), the chance that a step ends the episode. With its row it sums to 1.
            start: (S,), the distribution of the first state.
        """
        gamma = checks.discount(gamma)
        P, R, available = checks.dynamics(P, R, available, terminal, ending)
        return cls(P, R, gamma, available, checks.start(start, len(R)))

    @classmethod
    def from_env(cls, env: gym.Env, gamma: float) -> Self:
        """The MDP in the table `P` of a toy-text environment. States and actions count from 0."""
        return cls.from_arrays(**sources.env_arrays(env), gamma=gamma)

    @classmethod
    def from_grid(cls, grid: Grid, gamma: float = 1.0) -> Self:
        """The MDP of a gridworld. Its states are the cells, row by row from the top left."""
        return cls.from_arrays(**sources.grid_arrays(grid), gamma=gamma)

    @classmethod
    def from_file(cls, path: str | PathLike[str], gamma: float | None = None) -> Self:
        """Read an `.npz` file of the arguments of `from_arrays`, or a grid map as text.

        `gamma` replaces the file's own, which for a map is 1.
        """
        path = Path(path)
        if path.suffix.lower() == ".npz":
            arrays = sources.archive_arrays(path)
        else:
            arrays = sources.grid_arrays(Grid.read(path)) | {"gamma": 1.0}
        if gamma is not None:
            arrays["gamma"] = gamma
        if "gamma" not in arrays:
            raise MDPError(f"{path} holds no gamma, so give one")
        return cls.from_arrays(**arrays)

    @classmethod
    def from_model(cls, model: Any, gamma: float) -> "MDP":
        """The MDP that a learned model of a finite task believes in."""
        if not hasattr(model, "to_mdp"):
            raise MDPError(
                f"a {type(model).__name__} cannot list its states and transitions: "
                "it has no to_mdp(gamma)"
            )
        return model.to_mdp(checks.discount(gamma))
