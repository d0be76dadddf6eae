"""Plan by solving the model as a finite MDP."""

import numpy as np

from worldmodel.core.grids import Cells, Choices
from worldmodel.core.protocols import Model, Task
from worldmodel.core.transitions import Transitions
from worldmodel.learners.q_table import best_choice
from worldmodel.mdp import solve, sweep
from worldmodel.models.tabulation import tabulate

RANDOM_SHARE = 0.3
SWEEP_WORK = 10**8


class ExactPlanner:
    persists = ("cells", "q", "rng")

    def __init__(self, task: Task, model: Model, method: str) -> None:
        self.task, self.model, self.method, self.rng = task, model, method, task.rng("exact")
        self.cells, self.choices = Cells(task.states), Choices(task.actions)
        self.q = np.zeros((0, len(self.choices)))

    def plan(self, data: Transitions[np.ndarray]) -> None:
        cells, mdp = tabulate(self.task, self.model, data)
        tol, values = 1e-4 * (np.abs(mdp.R).max() or 1.0), np.zeros(mdp.states)
        # Sweeps in place give either method a start that leaves it little to do.
        sweep(
            mdp, values, tol=tol * (1 - mdp.gamma) / 4, limit=SWEEP_WORK // (mdp.P.nnz + mdp.R.size)
        )
        solution = solve(mdp, self.method, tol=tol, initial=values)
        # Among ties, the solver's choice is the one that makes progress.
        self.q = solution.q.copy()
        self.q[np.arange(len(cells)), solution.policy] = np.inf
        self.cells = cells.copy()

    def act(self, state: np.ndarray, mask: np.ndarray, explore: bool) -> np.ndarray:
        if explore and self.rng.random() < RANDOM_SHARE:
            return self.task.actions.sample(self.rng, mask)
        # An action that the caller allows beats one that it does not, whatever the model said.
        q = self.q[self.cells.nearest(state)].clip(min=np.finfo(float).min)
        return self.choices.vectors[best_choice(q, self.choices.allowed(mask))]
