"""Train a learner inside the model, over many imagined episodes at once."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from worldmodel.core.protocols import Learner, Model, Task
from worldmodel.core.transitions import Transitions
from worldmodel.learners.actor_critic import ActorCritic
from worldmodel.learners.critic import reward_scale
from worldmodel.learners.deep_q import DeepQ
from worldmodel.learners.returns import lambda_returns
from worldmodel.tune import T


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

    persists = ("learner", "generator")

    def __init__(self, task: Task, model: Model, learner: Learner) -> None:
        self.task, self.model, self.learner = task, model, learner
        self.generator = task.generator("imagination")
        self.caution = task.caution * T("caution", 1.0)

    def act(self, state: np.ndarray, mask: np.ndarray, explore: bool) -> np.ndarray:
        masks = None if mask.all() else self.task.tensor(mask[None])
        noise = T("geps", 0.05) if explore else 0.0
        return self.learner.act(self.task.tensor(state[None]), masks, noise)[0].cpu().numpy()

    def plan(self, data: Transitions[np.ndarray]) -> None:
        self.learner.calibrate(data)
        self._starts, self._masks = self.task.tensor(data.state), self.task.tensor(data.mask)
        self._masked = not data.mask.all()
        self._penalty = self.caution * reward_scale(data, self.task.gamma)[1]
        rows = self._draw(T("B", 256))
        self._now = (
            self._starts[rows],
            self._masks[rows],
            torch.zeros(len(rows), device=rows.device),
        )
        dreams = max(2, round(self.task.effort * T("it", 2.0) * len(data.reward) ** 0.5))
        for done in range(dreams):
            self._learn(self._dream(), pace=min(1, T("pace", 1.5) * (1 - done / dreams)))

    def _draw(self, count: int) -> Tensor:
        return torch.randint(
            len(self._starts), (count,), generator=self.generator, device=self.task.device
        )

    @torch.no_grad()
    def _dream(self) -> Dream:
        (states, masks, wear), steps = self._now, []
        for _ in range(T("T", 16)):
            actions = self.learner.act(states, masks if self._masked else None, T("eps", 0.1))
            seen, reward, terminated, allowed, doubt = self.model.step(
                states, actions, self.generator
            )
            next_states = self.task.history.push(states, actions, seen)
            next_masks = torch.ones_like(masks) if allowed is None else allowed
            wear = wear + 1 / T("H", 100)
            if doubt is not None:
                reward, wear = reward - self._penalty * doubt, wear + doubt / T("trust", 4.0)
            over = terminated | (wear >= 1)
            steps.append(Dream(states, actions, reward, next_states, next_masks, terminated, over))
            rows = self._draw(len(states))
            states = torch.where(over[:, None], self._starts[rows], next_states)
            masks = (
                torch.where(over[:, None], self._masks[rows], next_masks) if self._masked else masks
            )
            wear = wear.masked_fill(over, 0)
        self._now = states, masks, wear
        return Dream(*map(torch.stack, zip(*steps, strict=True)))

    def _learn(self, dream: Dream, pace: float) -> None:
        masks = dream.next_mask.flatten(0, 1) if self._masked else None
        values = self.learner.value(dream.next_state.flatten(0, 1), masks).view_as(dream.reward)
        discounts, traces = self.task.gamma * ~dream.terminated, T("lam", 0.8) * ~dream.over
        returns = lambda_returns(dream.reward, discounts, values, traces).flatten()
        states, actions = dream.state.flatten(0, 1), dream.action.flatten(0, 1)
        order = torch.randperm(len(returns), generator=self.generator, device=self.task.device)
        for rows in order.split(T("mb", 256)):
            self.learner.descend(states[rows], actions[rows], returns[rows], pace)


def q_learning(task: Task, model: Model) -> Imagination:
    return Imagination(task, model, DeepQ(task, T("qh", 64), T("qlr", 3e-3)))


def actor_critic(task: Task, model: Model) -> Imagination:
    return Imagination(task, model, ActorCritic(task, T("qh", 64), T("qlr", 3e-3)))
