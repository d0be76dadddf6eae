"""Train a learner inside the model, over many imagined episodes at once."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from worldmodel.core.album import pick
from worldmodel.core.layout import Layout
from worldmodel.core.protocols import Learner, Model, Task, act_once
from worldmodel.core.sampling import draw_rows, shuffled_rows
from worldmodel.core.transitions import Transitions
from worldmodel.learners.actor_critic import ActorCritic
from worldmodel.learners.deep_q import DeepQ
from worldmodel.learners.q_table import QTable
from worldmodel.learners.returns import lambda_returns
from worldmodel.models.counts import CountModel
from worldmodel.planners.caution import Caution, worn

MOST_LISTED_ACTIONS = 64
"""Beyond this many actions, an actor does better than a value for each."""
WIDENING = 0.7
"""For frames. A wasted step costs only its discount, which is less than a convolutional network's
errors, so without this a greedy policy may dawdle for ever."""


class Regimen(NamedTuple):
    episodes: int
    """How many run at once."""
    steps: int
    """How far they all go between two lessons."""
    horizon: int
    """The longest that one lasts. In short ones, values run high wherever the policy lingers."""
    noise: float
    """The usual share of random actions."""
    trace: float
    """The λ of the returns."""
    batch: int
    dreams: float
    """Lessons a round, for each unit of the real steps to the power of `growth`."""
    growth: float = 0.5
    reuse: int = 32
    """How often a round shows the learner each real transition. Where the model is weakest, as at
    a contact, they keep the values true; much more often, and they would be learned by heart."""
    epochs: int = 1


FOR_NETWORKS = Regimen(256, 16, 100, noise=0.1, trace=0.8, batch=256, dreams=1.5)
FOR_GRIDS = Regimen(128, 8, 48, 0.1, 0.8, batch=128, dreams=0.04, growth=0.75, reuse=2, epochs=2)
FOR_PICTURES = FOR_GRIDS._replace(episodes=32, horizon=16, batch=64)
FOR_TABLES = Regimen(1024, 1, 4, noise=1.0, trace=0.0, batch=1024, dreams=10.0)


def paces(dreams: int) -> list[float]:
    """Factors on step size and noise. They fall, so that each round ends on a precise policy."""
    return [min(1, 1.5 * (1 - done / dreams)) for done in range(dreams)]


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

    persists = ("learner", "generator", "caution")

    def __init__(self, task: Task, model: Model, learner: Learner, regimen: Regimen) -> None:
        self.task, self.model, self.learner, self.regimen = task, model, learner, regimen
        self.generator, self.caution = task.generator("imagination"), Caution(task)

    def act(self, state: np.ndarray, mask: np.ndarray, explore: bool) -> np.ndarray:
        noise = self.regimen.noise / 10 if explore else 0.0
        return act_once(self.task, self.learner, state, mask, noise)

    def plan(self, data: Transitions[np.ndarray]) -> None:
        self.learner.calibrate(data)
        self.caution.begin_round(data)
        real, regimen, size = data.map(self.task.tensor), self.regimen, len(data.reward)
        self._real, self._masked = real, not data.mask.all()
        rows = self._draw(regimen.episodes)
        self._now = real.state[rows], real.mask[rows], torch.zeros_like(rows, dtype=torch.float)
        dreams = max(2, round(self.task.effort * regimen.dreams * size**regimen.growth))
        recalled = min(regimen.episodes, regimen.reuse * size // (dreams * regimen.steps))
        for pace in paces(dreams):
            dream = self._dream(min(1, regimen.noise * (0.2 + 1.8 * pace)))
            both = zip(dream, self._recall(recalled), strict=True)
            self._learn(Dream(*(torch.cat(pair, 1) for pair in both)), pace)

    def _recall(self, count: int) -> Dream:
        """Real transitions. Each stands alone, since an older policy chose what followed."""
        rows = self._draw(self.regimen.steps * count).view(self.regimen.steps, count)
        state, action, reward, following, terminated, *_, mask = self._real.map(lambda at: at[rows])
        alone = torch.ones_like(terminated)
        return Dream(state, action, reward.float(), following, mask, terminated, alone)

    def _draw(self, count: int) -> Tensor:
        return draw_rows(len(self._real.reward), count, self.generator)

    @torch.no_grad()
    def _dream(self, noise: float) -> Dream:
        (states, masks, wear), regimen, steps = self._now, self.regimen, []
        own = torch.arange(regimen.episodes, device=states.device)
        for _ in range(regimen.steps):
            actions = self.learner.act(states, masks if self._masked else None, noise)
            step = self.model.step(states, actions, self.generator)
            following = self.task.history.push(states, actions, step.observation)
            masks = torch.ones_like(masks) if step.mask is None else step.mask
            wear = worn(wear, step, regimen.horizon)
            over = wear >= 1
            reward = self.caution.reward(step)
            steps.append(Dream(states, actions, reward, following, masks, step.terminated, over))
            rows = self._draw(len(over))
            states = pick(torch.cat([following, self._real.state[rows]]), own + len(own) * over)
            if self._masked:
                masks = torch.where(over[:, None], self._real.mask[rows], masks)
            wear.masked_fill_(over, 0)
        self._now = states, masks, wear
        return Dream(*map(torch.stack, zip(*steps, strict=True)))

    def _learn(self, dream: Dream, pace: float) -> None:
        # Frames are large, and run faster in pieces that fit the cache.
        pieces = self.regimen.steps if self.task.states.frame else 1
        following = dream.next_state.flatten(0, 1).chunk(pieces)
        masks = dream.next_mask.flatten(0, 1).chunk(pieces) if self._masked else [None] * pieces
        values = torch.cat([*map(self.learner.value, following, masks)]).view_as(dream.reward)
        discounts, traces = self.task.gamma * ~dream.terminated, self.regimen.trace * ~dream.over
        states, actions = dream.state.flatten(0, 1), dream.action.flatten(0, 1)
        returns = lambda_returns(dream.reward, discounts, values, traces).flatten()
        order = shuffled_rows(len(returns), self.generator)
        for rows in order.chunk(round(len(order) / self.regimen.batch)) * self.regimen.epochs:
            self.learner.descend(pick(states, rows), actions[rows], returns[rows], pace)


def _with_network(task: Task, model: Model, learner: Callable[..., Learner]) -> Imagination:
    """A larger task gets a wider network and more lessons."""
    if frame := task.states.frame:
        regimen = FOR_GRIDS if frame.bits else FOR_PICTURES
        return Imagination(task, model, learner(task, 128, rate=7e-4), regimen)
    size = task.history.observations.features + task.actions.numbers
    hidden, longer = (64, 1.0) if size < 6 else (128, max(1.5, min(size / 8, 3)))
    regimen = FOR_NETWORKS._replace(dreams=FOR_NETWORKS.dreams * longer)
    return Imagination(task, model, learner(task, hidden, rate=0.2 / hidden), regimen)


def q_learning(task: Task, model: Model) -> Imagination:
    if isinstance(model, CountModel):
        return Imagination(task, model, QTable(task), FOR_TABLES)
    widening = WIDENING if task.states.frame else 0.0
    return _with_network(task, model, partial(DeepQ, widening=widening))


def actor_critic(task: Task, model: Model) -> Imagination:
    return _with_network(task, model, ActorCritic)


def suited_to(actions: Layout) -> Callable[[Task, Model], Imagination]:
    return q_learning if actions.count <= MOST_LISTED_ACTIONS else actor_critic
