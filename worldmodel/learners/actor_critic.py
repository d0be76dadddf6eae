"""An actor-critic after SAC (Haarnoja et al., 2018), for numeric, categorical and mixed actions."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from worldmodel.core.features import Features
from worldmodel.core.networks import Adam
from worldmodel.core.protocols import Task
from worldmodel.core.sampling import gumbel_like
from worldmodel.core.senses import senses
from worldmodel.core.transitions import Transitions
from worldmodel.learners.critic import Critic

GAUSSIAN_ENTROPY = math.log(2 * math.pi * math.e) / 2


class ActorCritic:
    """The temperature sets itself to hold the actor's entropy at a target.

    Unlike SAC's, the critic values the greedy policy, with no entropy in its returns: that would
    be a reward for staying alive, in units that the task never gave.
    """

    persists = ("states", "actor", "adam", "critic", "log_temperature", "updates", "generator")
    actor_every = 2
    """Updates of the critic for each of the actor."""

    def __init__(
        self, task: Task, hidden: int, rate: float, lag: float = 0, critics: int = 1
    ) -> None:
        self.rate, self.critics, self.generator = rate, critics, task.generator("actor-critic")
        self.states = senses(task)
        self.actions = Features.within_bounds(task.actions, task.device)
        self.numbers = task.actions.numbers
        chosen = task.actions.features
        self.actor = self.states.network([hidden, hidden, chosen + self.numbers], self.generator)
        self.adam = Adam(self.actor.weights)
        network = self.states.network([hidden, hidden, 1], self.generator, critics, joined=chosen)
        self.critic = Critic(network, task.gamma, lag)
        self.log_temperature = torch.full((), math.log(0.1), device=task.device)
        self.updates = 0

    def calibrate(self, data: Transitions[np.ndarray]) -> None:
        self.states.fit(data.state)
        self.critic.calibrate(data)

    def _propose(self, seen: Tensor, sample: bool) -> tuple[Tensor, Tensor, Tensor]:
        """Numbers before squashing, the log of their deviation, and the actor's whole output."""
        outputs = self.actor(seen)
        raw = outputs[:, : self.numbers]
        log_deviation = outputs[:, self.actions.layout.features :].tanh() * 2.5 - 2
        if sample:
            shock = torch.randn(raw.shape, generator=self.generator, device=raw.device)
            raw = torch.addcmul(raw, shock, log_deviation.exp())
        return raw, log_deviation, outputs[:, : self.actions.layout.features]

    def _sample(self, seen: Tensor) -> tuple[Tensor, Tensor]:
        """Action features that gradients can pass through, and their mean entropy."""
        raw, log_deviation, outputs = self._propose(seen, sample=True)
        log_slope = 2 * (math.log(2) - raw - softplus(-2 * raw))
        parts, entropy = [raw.tanh()], (log_deviation + log_slope + GAUSSIAN_ENTROPY).sum()
        for logits in self.actions.categories(outputs):
            chances = logits.softmax(-1)
            drawn = (logits + gumbel_like(logits, self.generator)).argmax(-1, keepdim=True)
            one_hot = torch.zeros_like(chances).scatter_(-1, drawn, 1.0)
            # Straight through: the critic sees the draw, and its gradient reaches the chances.
            parts.append((one_hot + chances - chances.detach()).flatten(1))
            entropy = entropy - (chances * logits.log_softmax(-1)).sum()
        return torch.cat(parts, 1), entropy / len(seen)

    @torch.no_grad()
    def act(self, states: Tensor, masks: Tensor | None, noise: float) -> Tensor:
        raw, _, chosen = self._propose(self.states(states), sample=noise > 0)
        chosen[:, : self.numbers] = raw.tanh()
        if noise:
            if self.actions.layout.sizes:
                chosen[:, self.numbers :] += gumbel_like(chosen[:, self.numbers :], self.generator)
            shape = len(states), 1 + chosen.shape[1]
            luck = torch.rand(shape, generator=self.generator, device=states.device)
            chosen = torch.where(luck[:, :1] < noise, 2 * luck[:, 1:] - 1, chosen)
        if masks is not None:
            chosen = chosen.masked_fill(~masks, -torch.inf)
        return self.actions.vectors(chosen)

    @torch.no_grad()
    def value(self, states: Tensor, masks: Tensor | None) -> Tensor:
        inputs = torch.cat([self.states(states), self.actions(self.act(states, masks, 0.0))], 1)
        return self.critic.values(self.critic.slow(inputs)[..., 0].amin(0))

    def descend(self, states: Tensor, actions: Tensor, returns: Tensor, pace: float) -> None:
        seen, rate = self.states(states), self.rate * pace
        q = self.critic.network(torch.cat([seen, self.actions(actions)], 1))[..., 0]
        self.critic.descend(q, returns, rate)
        self.updates += 1
        if self.updates % self.actor_every:
            return
        chosen, entropy = self._sample(seen)
        # The critics take turns, which points the same way as their mean at half the cost.
        judge = self.critic.network.member(self.updates // self.actor_every % self.critics)
        q = judge(torch.cat([seen, chosen], 1)).mean()
        self.adam.descend(-q - self.log_temperature.exp() * entropy, rate)
        # Broad while steps are large, and sharper as they shrink.
        target = 0.3 * np.log(self.actions.layout.sizes).sum() - 1.5 * self.numbers * (1 - pace)
        self.log_temperature += 0.02 * (target - entropy.detach()).clamp(-1, 1)
        self.log_temperature.clamp_(-14, 0)
