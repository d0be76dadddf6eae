"""Model-predictive control by the cross-entropy method, with a learned value at the horizon."""

import numpy as np
import torch
from torch import Tensor

from worldmodel.core.features import Features
from worldmodel.core.protocols import Model, Task
from worldmodel.core.sampling import gumbel_like
from worldmodel.core.transitions import Transitions
from worldmodel.planners import imagination

HORIZON = 6
PLANS = 128
ELITES = 16
REFITS = 2
FIRST_DEVIATION = 0.3
OTHER_CHANCE = 0.07
"""Added to the chance of every category, so that none is ever ruled out."""


class MPC:
    """A learner, trained in imagination, proposes the first plans and values where they end."""

    persists = ("guide", "generator")

    def __init__(self, task: Task, model: Model) -> None:
        self.task, self.model, self.generator = task, model, task.generator("mpc")
        self.guide = imagination.suited_to(task.actions)(task, model)
        self.features = Features.within_bounds(task.actions, task.device)

    def plan(self, data: Transitions[np.ndarray]) -> None:
        self.guide.plan(data)

    @torch.no_grad()
    def act(self, state: np.ndarray, mask: np.ndarray, explore: bool) -> np.ndarray:
        # A greedy action uses the same luck each time, so it depends on the state alone.
        generator = self.generator if explore else self.task.generator("greedy mpc")
        states = self.task.tensor(state).expand(PLANS, -1)
        masks = None if mask.all() else self.task.tensor(mask).expand(PLANS, -1)
        elites = self._best(states, masks, None, generator)
        for _ in range(REFITS):
            elites = self._best(states, masks, elites, generator)
        first = elites[0, -1:] if explore else elites[0].mean(0, keepdim=True)
        return self.features.vectors(first)[0].cpu().numpy()

    def _best(
        self,
        states: Tensor,
        masks: Tensor | None,
        elites: Tensor | None,
        generator: torch.Generator,
    ) -> Tensor:
        """The best (HORIZON, ELITES, features) of many plans near `elites`, or the guide's."""
        learner, numbers, plan = self.guide.learner, self.task.actions.numbers, []
        deviation: Tensor | float
        returns, weights = states.new_zeros(PLANS), states.new_ones(PLANS)
        for t in range(HORIZON):
            if elites is None:
                center, deviation = self.features(learner.act(states, masks, 0.0)), FIRST_DEVIATION
            else:
                center, deviation = elites[t].mean(0).expand(PLANS, -1), elites[t].std(0)[:numbers]
            actions = self._vary(center, deviation, masks, generator)
            step = self.model.step(states, actions, generator)
            returns += weights * self.guide.caution.reward(step)
            weights *= self.task.gamma * ~step.terminated
            states, masks = self.task.history.push(states, actions, step.observation), step.mask
            plan.append(self.features(actions))
        returns += weights * learner.value(states, masks)
        return torch.stack(plan)[:, returns.topk(ELITES).indices]

    def _vary(
        self,
        center: Tensor,
        deviation: Tensor | float,
        masks: Tensor | None,
        generator: torch.Generator,
    ) -> Tensor:
        """An action near each row of `center`, whose categories are given as chances."""
        numbers = self.task.actions.numbers
        noise = torch.randn(PLANS, numbers, generator=generator, device=center.device)
        moved = (center[:, :numbers] + deviation * noise).clamp(-1, 1)
        logits = (center[:, numbers:] + OTHER_CHANCE).log()
        if masks is not None:
            logits = logits.masked_fill(~masks, -torch.inf)
        return self.features.vectors(torch.cat([moved, logits + gumbel_like(logits, generator)], 1))
