"""What a solver returns."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from worldmodel.mdp.model import MDP


@dataclass(frozen=True, eq=False)
class Solution:
    """The optimal values of an MDP, and a policy that earns them.

    Attributes:
        mdp: the problem that was solved.
        values: (S,), the optimal values.
        policy: (S,), the action for each state. With a horizon, that of the first step.
        error_bound: no value is further than this from the optimum.
        iterations: the backups taken, or the policies tried by brute force.
        schedule: (horizon, S), the policy for each step, if there is a horizon.
        next_values: (S,), the values one step later, if there is a horizon.
    """

    mdp: MDP = field(repr=False)
    values: np.ndarray
    policy: np.ndarray
    error_bound: float
    iterations: int
    schedule: np.ndarray | None = field(default=None, repr=False)
    next_values: np.ndarray | None = field(default=None, repr=False)

    @cached_property
    def q(self) -> np.ndarray:
        """(S, A), the value of each action, and -inf where it is unavailable."""
        return self.mdp.action_values(self.values if self.next_values is None else self.next_values)
