"""Q-learning with a dueling network."""

import numpy as np
import torch
from torch import Tensor

from worldmodel.core.grids import Choices
from worldmodel.core.networks import MLP
from worldmodel.core.protocols import Task
from worldmodel.core.senses import senses
from worldmodel.core.transitions import Transitions
from worldmodel.learners.critic import Critic


class DeepQ:
    """With `widening`, an action's value also loses that share of its gap to the best one.

    That is advantage learning (Bellemare et al., 2016). It changes no optimal policy.
    """

    persists = ("features", "critic", "generator")

    def __init__(
        self, task: Task, hidden: int, rate: float, lag: float = 0, widening: float = 0
    ) -> None:
        self.task, self.rate, self.generator = task, rate, task.generator("deep q")
        self.features = senses(task)
        self.choices = Choices(task.actions)
        self._vectors = task.tensor(self.choices.vectors)
        network = self.features.network([hidden, hidden, 1 + len(self.choices)], self.generator)
        self.critic, self.widening = Critic(network, task.gamma, lag), widening

    def calibrate(self, data: Transitions[np.ndarray]) -> None:
        self.features.fit(data.state)
        self.critic.calibrate(data, outputs=slice(0, 1))

    def _q(self, network: MLP, states: Tensor, masks: Tensor | None = None) -> Tensor:
        outputs = network(self.features(states))
        advantages = outputs[:, 1:]
        q = advantages + (outputs[:, :1] - advantages.mean(1, keepdim=True))
        return q if masks is None else q.masked_fill(~masks, -torch.inf)

    @torch.no_grad()
    def act(self, states: Tensor, masks: Tensor | None, noise: float) -> Tensor:
        scores = self.critic.network(self.features(states))[:, 1:]
        if noise:
            shape = len(states), 1 + len(self.choices)
            luck = torch.rand(shape, generator=self.generator, device=states.device)
            scores = torch.where(luck[:, :1] < noise, luck[:, 1:], scores)
        if masks is not None:
            scores = scores.masked_fill(~masks, -torch.inf)
        return self._vectors[scores.argmax(1)]

    @torch.no_grad()
    def value(self, states: Tensor, masks: Tensor | None) -> Tensor:
        return self.critic.values(self._q(self.critic.slow, states, masks).amax(1))

    def descend(self, states: Tensor, actions: Tensor, returns: Tensor, pace: float) -> None:
        if self.task.actions.mask_width:
            chosen = actions.long()
        else:
            chosen = torch.cdist(actions, self._vectors, p=1).argmin(1, keepdim=True)
        every = self._q(self.critic.network, states)
        q = every.gather(1, chosen)[:, 0]
        if self.widening:
            returns = returns - self.widening * self.critic.unit * (every.amax(1) - q).detach()
        self.critic.descend(q, returns, self.rate * pace)
