"""Soft actor-critic (Haarnoja et al., 2018), for numeric, categorical and mixed actions."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from worldmodel.core.features import Features, gumbel_like
from worldmodel.core.networks import MLP, Adam
from worldmodel.core.protocols import Task
from worldmodel.core.transitions import Transitions
from worldmodel.learners.critic import Critic
from worldmodel.tune import T


class ActorCritic:
    """The temperature sets itself to hold the policy's entropy at a target."""

    persists = ("states", "actor", "adam", "critic", "log_temperature", "updates", "generator")

    def __init__(
        self, task: Task, hidden: int, rate: float, lag: float = 0, critics: int = 1
    ) -> None:
        self.rate, self.generator = rate, task.generator("actor-critic")
        self.states = Features(task.states, task.device)
        self.actions = Features.within_bounds(task.actions, task.device)
        self.numbers, seen, chosen = (
            task.actions.numbers,
            task.states.features,
            task.actions.features,
        )
        self.actor = MLP([seen, hidden, hidden, chosen + self.numbers], self.generator)
        self.adam = Adam(self.actor.weights)
        network = MLP([seen + chosen, hidden, hidden, 1], self.generator, critics)
        self.critic = Critic(network, task.gamma, lag)
        self.log_temperature = torch.full((), math.log(T("alpha", 0.1)), device=task.device)
        self.target_entropy = T("ent", 0.0) * self.numbers + 0.3 * sum(
            map(math.log, task.actions.sizes)
        )
        self.updates = 0

    def calibrate(self, data: Transitions[np.ndarray]) -> None:
        self.states.fit(data.state)
        self.critic.calibrate(data)

    def _sample(
        self, seen: Tensor, masks: Tensor | None, boldness: float = 1.0
    ) -> tuple[Tensor, Tensor]:
        """Action features that gradients can pass through, and their entropies."""
        outputs, numbers = self.actor(seen), self.numbers
        mean = outputs[:, :numbers]
        log_deviation = outputs[:, outputs.shape[1] - numbers :].tanh() * 2.5 - 2
        shock = torch.randn(mean.shape, generator=self.generator, device=seen.device)
        raw = torch.addcmul(mean, shock, log_deviation.exp(), value=boldness)
        log_slope = 2 * (math.log(2) - raw - softplus(-2 * raw))
        entropy = (log_deviation + log_slope).sum(1) + numbers * math.log(2 * math.pi * math.e) / 2
        parts = [raw.tanh()]
        for logits in self.actions.categories(outputs):
            log_chances = logits.log_softmax(-1)
            if masks is not None:
                log_chances = logits.masked_fill(~masks[:, None], -1e4).log_softmax(-1)
            chances = log_chances.exp()
            drawn = (log_chances + gumbel_like(logits, self.generator)).argmax(-1, keepdim=True)
            # Straight through: the critic sees the draw, and its gradient reaches the chances.
            one_hot = (
                torch.zeros_like(chances).scatter_(-1, drawn, 1.0) + chances - chances.detach()
            )
            parts.append(one_hot.flatten(1))
            entropy = entropy - (chances * log_chances).sum((1, 2))
        return torch.cat(parts, 1), entropy

    @torch.no_grad()
    def act(self, states: Tensor, masks: Tensor | None, noise: float) -> Tensor:
        outputs, numbers = self.actor(self.states(states)), self.numbers
        chosen = outputs[:, : self.actions.layout.features]
        if noise:
            luck = torch.rand(
                len(states), 1 + chosen.shape[1], generator=self.generator, device=states.device
            )
            shock = torch.randn(
                len(states), numbers, generator=self.generator, device=states.device
            )
            deviation = (outputs[:, outputs.shape[1] - numbers :].tanh() * 2.5 - 2).exp()
            chosen[:, :numbers] += shock * deviation
            if self.actions.layout.sizes:
                chosen[:, numbers:] += gumbel_like(chosen[:, numbers:], self.generator)
        chosen[:, :numbers].tanh_()
        if noise:
            chosen = torch.where(luck[:, :1] < noise, 2 * luck[:, 1:] - 1, chosen)
        if masks is not None:
            chosen = chosen.masked_fill(~masks, -torch.inf)
        return self.actions.vectors(chosen)

    @torch.no_grad()
    def value(self, states: Tensor, masks: Tensor | None) -> Tensor:
        seen = self.states(states)
        chosen = self.actions(self.act(states, masks, 0.0))
        return self.critic.values(self.critic.slow(torch.cat([seen, chosen], 1))[..., 0].amin(0))

    def descend(self, states: Tensor, actions: Tensor, returns: Tensor, pace: float) -> None:
        seen, rate = self.states(states), self.rate * pace
        q = self.critic.network(torch.cat([seen, self.actions(actions)], 1))[..., 0]
        self.critic.descend(q, returns, rate)
        self.updates += 1
        if self.updates % T("delay", 2) == 0:
            chosen, entropy = self._sample(seen, None)
            q = self.critic.network(torch.cat([seen, chosen], 1))[..., 0].mean()
            entropy = entropy.mean()
            self.adam.descend(-q - self.log_temperature.exp() * entropy, rate * T("arate", 1.0))
            self.log_temperature += T("alr", 0.02) * (self.target_entropy - entropy.detach()).clamp(
                -1, 1
            )
            self.log_temperature.clamp_(-14, 0)
