"""Train a learner inside the model, over many imagined episodes at once."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from worldmodel.core.layout import Layout
from worldmodel.core.protocols import Learner, Model, Prediction, Task
from worldmodel.core.transitions import Transitions
from worldmodel.learners.actor_critic import ActorCritic
from worldmodel.learners.critic import reward_scale
from worldmodel.learners.deep_q import DeepQ
from worldmodel.learners.q_table import QTable
from worldmodel.learners.returns import lambda_returns
from worldmodel.models.counts import CountModel
from worldmodel.tune import T

MOST_LISTED_ACTIONS = 64
"""Beyond this many actions, an actor does better than a value for each."""


class Regimen(NamedTuple):
    episodes: int
    """How many run at once."""
    steps: int
    """How far they all go between two lessons."""
    horizon: int
    """The longest that one lasts."""
    noise: float
    trace: float
    batch: int
    dreams: float
    """Lessons a round, for each square root of a real step."""


FOR_NETWORKS = lambda: Regimen(T("B", 256), T("T", 16), T("H", 100), T("eps", 0.1), T("lam", 0.8), T("mb", 256), T("it", 1.5))
FOR_TABLES = Regimen(1024, 1, 4, noise=1.0, trace=0.0, batch=1024, dreams=10.0)


class Dream(NamedTuple):
    """Imagined steps, each field (steps, episodes, ...)."""

    state: Tensor
    action: Tensor
    reward: Tensor
    next_state: Tensor
    next_mask: Tensor
    terminated: Tensor
    over: Tensor


class Imagination:
    """Episodes start from real states, and last while the model can be trusted."""

    persists = ("learner", "generator", "price")

    def __init__(self, task: Task, model: Model, learner: Learner, regimen: Regimen) -> None:
        self.task, self.model, self.learner, self.regimen = task, model, learner, regimen
        self.generator, self.price = task.generator("imagination"), 0.0

    def act(self, state: np.ndarray, mask: np.ndarray, explore: bool) -> np.ndarray:
        masks = None if mask.all() else self.task.tensor(mask[None])
        noise = self.regimen.noise * T("geps", 0.1) if explore else 0.0
        return self.learner.act(self.task.tensor(state[None]), masks, noise)[0].cpu().numpy()

    def cautious(self, step: Prediction) -> Tensor:
        """The reward, less the price of doubt: a policy must not profit from the model's errors."""
        return step.reward if step.doubt is None else step.reward - self.price * step.doubt

    def plan(self, data: Transitions[np.ndarray]) -> None:
        self.learner.calibrate(data)
        self.price = T("caution", 0.5) * self.task.caution * reward_scale(data, self.task.gamma)[1]
        self._starts, self._masks = self.task.tensor(data.state), self.task.tensor(data.mask)
        self._masked = not data.mask.all()
        over = data.terminated | np.append(data.first[1:], True)
        fields = data.state, data.action, data.reward.astype(np.float32), data.next_state, data.next_mask, data.terminated, over
        real = Dream(*map(self.task.tensor, fields))
        rows = self._draw()
        self._now = self._starts[rows], self._masks[rows], torch.zeros_like(rows, dtype=torch.float)
        dreams = max(2, round(self.task.effort * self.regimen.dreams * len(data.reward) ** 0.5))
        recalled = int(T("reuse", 16) * len(data.reward) / (dreams * self.regimen.steps))
        for done in range(dreams):
            dream = self._dream()
            dream = Dream(*(torch.cat(pair, 1) for pair in zip(dream, self._recall(real, recalled), strict=True)))
            self._learn(dream, pace=min(1, T("pace", 1.5) * (1 - done / dreams)))

    def _recall(self, real: Dream, count: int) -> Dream:
        ahead = torch.arange(self.regimen.steps, device=self.task.device)[:, None]
        rows = (self._draw()[:count] + ahead) % len(real.reward)
        return Dream(*(column[rows] for column in real))

    def _draw(self) -> Tensor:
        shape, device = (self.regimen.episodes,), self.task.device
        return torch.randint(len(self._starts), shape, generator=self.generator, device=device)

    @torch.no_grad()
    def _dream(self) -> Dream:
        (states, masks, wear), regimen, steps = self._now, self.regimen, []
        for _ in range(regimen.steps):
            actions = self.learner.act(states, masks if self._masked else None, regimen.noise)
            step = self.model.step(states, actions, self.generator)
            following = self.task.history.push(states, actions, step.observation)
            masks = torch.ones_like(masks) if step.mask is None else step.mask
            wear += 1 / regimen.horizon
            if step.doubt is not None:
                wear += step.doubt / T("trust", 8.0)
            over = step.terminated | (wear >= 1)
            reward = self.cautious(step)
            steps.append(Dream(states, actions, reward, following, masks, step.terminated, over))
            rows = self._draw()
            states = torch.where(over[:, None], self._starts[rows], following)
            if self._masked:
                masks = torch.where(over[:, None], self._masks[rows], masks)
            wear.masked_fill_(over, 0)
        self._now = states, masks, wear
        return Dream(*map(torch.stack, zip(*steps, strict=True)))

    def _learn(self, dream: Dream, pace: float) -> None:
        masks = dream.next_mask.flatten(0, 1) if self._masked else None
        values = self.learner.value(dream.next_state.flatten(0, 1), masks).view_as(dream.reward)
        discounts, traces = self.task.gamma * ~dream.terminated, self.regimen.trace * ~dream.over
        returns = lambda_returns(dream.reward, discounts, values, traces).flatten()
        states, actions = dream.state.flatten(0, 1), dream.action.flatten(0, 1)
        order = torch.randperm(len(returns), generator=self.generator, device=self.task.device)
        for rows in order.chunk(round(len(order) / self.regimen.batch)):
            self.learner.descend(states[rows], actions[rows], returns[rows], pace)


def _hidden(task: Task) -> int:
    return T("qh", 64 if task.states.features + task.actions.numbers <= 10 else 128)


def q_learning(task: Task, model: Model) -> Imagination:
    if isinstance(model, CountModel):
        return Imagination(task, model, QTable(task), FOR_TABLES)
    return Imagination(task, model, DeepQ(task, _hidden(task), T("qlr", 0.2) / _hidden(task)), FOR_NETWORKS())


def actor_critic(task: Task, model: Model) -> Imagination:
    learner = ActorCritic(task, _hidden(task), T("qlr", 0.2) / _hidden(task))
    return Imagination(task, model, learner, FOR_NETWORKS())


def suited_to(actions: Layout) -> Callable[[Task, Model], Imagination]:
    return q_learning if actions.count <= MOST_LISTED_ACTIONS else actor_critic
