"""Tree search inside a model, guided by a policy and a value that learn from the search."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from worldmodel.core.features import Features
from worldmodel.core.grids import Choices
from worldmodel.core.networks import MLP, Adam
from worldmodel.core.protocols import Model, Task
from worldmodel.core.sampling import shuffled_rows
from worldmodel.core.transitions import Transitions
from worldmodel.learners.critic import Critic
from worldmodel.learners.returns import lambda_returns
from worldmodel.planners.caution import Caution
from worldmodel.planners.imagination import paces
from worldmodel.search import Judgement, Steps, search
from worldmodel.search.losses import policy_loss

SIMULATIONS = 16
"""For a real action."""
PRACTICE_SIMULATIONS = 4
"""For an imagined one. More lessons from shallow searches teach more than a few from deep ones."""
EPISODES, STEPS, HORIZON = 128, 16, 100
"""How many imagined episodes run at once, how far they go in a lesson, and how long they last."""
LESSONS = 1.0
"""In a round, for each square root of a real step."""
TRACE, BATCH, RATE, HIDDEN = 0.8, 128, 3e-3, 64
DRAWS = 4
"""Outcomes sampled at a time where states are countable, so that draws may coincide."""


class TreeSearch:
    """Continuous actions are offered at a few levels. `simulations` may be changed at any time."""

    persists = ("features", "policy", "adam", "critic", "caution", "rng", "generator")

    def __init__(self, task: Task, model: Model) -> None:
        self.task, self.model, self.choices = task, model, Choices(task.actions)
        self.rng, self.generator = task.rng("tree search"), task.generator("imagined steps")
        self.features = Features(task.states, task.device)
        sizes = [task.states.features, HIDDEN, HIDDEN]
        self.policy = MLP([*sizes, len(self.choices)], self.generator)
        self.critic = Critic(MLP([*sizes, 1], self.generator), task.gamma, lag=0)
        self.adam, self.caution = Adam(self.policy.weights), Caution(task)
        # However many actions there are, each search can afford to compare a few of them twice.
        breadth = min(max(len(self.choices) // 3, 1), 4)
        self.simulations, self._practice = SIMULATIONS * breadth, PRACTICE_SIMULATIONS * breadth

    def act(self, state: np.ndarray, mask: np.ndarray, explore: bool) -> np.ndarray:
        # A greedy action uses the same luck each time, so it depends on the state alone.
        world = _Imagined(self, self.generator if explore else self.task.generator("greedy search"))
        root = world.join(state[None], mask[None])
        found = search(world, root, self.simulations, self.rng if explore else None)
        return self.choices.vectors[found.actions[0]]

    def plan(self, data: Transitions[np.ndarray]) -> None:
        self.features.fit(data.state)
        self.critic.calibrate(data)
        self.caution.begin_round(data)
        world = _Imagined(self, self.generator)
        starts = world.join(data.state, data.mask)
        states = self.rng.choice(starts, EPISODES)
        lessons = max(2, round(self.task.effort * LESSONS * math.sqrt(len(starts))))
        for pace in paces(lessons):
            states = self._lesson(world, states, starts, RATE * pace)

    def _lesson(
        self, world: "_Imagined", states: np.ndarray, starts: np.ndarray, rate: float
    ) -> np.ndarray:
        """Play on from `states` by searching, and learn from that. Returns where play has got."""
        played = []
        for _ in range(STEPS):
            found = search(world, states, self._practice, self.rng)
            following, rewards, discounts, _ = world.step(states, found.actions)
            over = (discounts == 0) | (self.rng.random(EPISODES) < 1 / HORIZON)
            outcome = rewards, discounts, world.judge(following).values, TRACE * ~over
            played.append((states, found.policies, found.values, *outcome))
            states = np.where(over[:, None], self.rng.choice(starts, EPISODES), following)
        seen, policies, values, *outcomes = (
            self.task.tensor(np.stack(column)) for column in zip(*played, strict=True)
        )
        # The search's own values are steady but short-sighted, and what followed is the reverse.
        returns = (values + lambda_returns(*outcomes)) / 2
        self._learn(*world.split(seen.flatten(0, 1)), policies.flatten(0, 1), returns.ravel(), rate)
        return states

    def _learn(
        self, states: Tensor, allowed: Tensor, policies: Tensor, returns: Tensor, rate: float
    ) -> None:
        order = shuffled_rows(len(states), self.generator)
        for rows in order.split(BATCH):
            seen = self.features(states[rows])
            self.adam.descend(policy_loss(self.policy(seen), allowed[rows], policies[rows]), rate)
            self.critic.descend(self.critic.network(seen)[:, 0], returns[rows], rate)


@dataclass
class _Imagined:
    """The planner's model and networks as a world. Each state carries its mask behind it."""

    planner: TreeSearch
    generator: torch.Generator
    win = math.inf

    def __post_init__(self) -> None:
        self.task = self.planner.task
        self.recurs = math.isfinite(self.task.states.count)
        self.draws = DRAWS if self.recurs else 1
        self.least_spread = 0.05 * (self.planner.critic.unit or 1.0)

    def join(self, states: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return np.concatenate([states, self.planner.choices.allowed(masks)], 1)

    def split(self, joined: Tensor) -> tuple[Tensor, Tensor]:
        return joined[:, : self.task.states.width], joined[:, self.task.states.width :] > 0

    @torch.no_grad()
    def step(self, states: np.ndarray, actions: np.ndarray) -> Steps:
        planner, task = self.planner, self.task
        before = task.tensor(states[:, : task.states.width])
        chosen = task.tensor(planner.choices.vectors[actions])
        step = planner.model.step(before, chosen, self.generator)
        rewards = planner.caution.reward(step)
        masks = np.ones((len(states), 0), bool) if step.mask is None else step.mask.cpu().numpy()
        masks = masks | ~masks.any(1, keepdims=True)  # a model may wrongly allow nothing
        after = self.join(task.history.push(before, chosen, step.observation).cpu().numpy(), masks)
        ended = step.terminated.cpu().numpy()
        keys = np.where(ended, 0, [hash(row.tobytes()) for row in after])
        return Steps(after, rewards.cpu().numpy().astype(float), task.gamma * ~ended, keys)

    @torch.no_grad()
    def judge(self, states: np.ndarray) -> Judgement:
        planner, (vectors, allowed) = self.planner, self.split(self.task.tensor(states))
        seen = planner.features(vectors)
        logits = planner.policy(seen).masked_fill_(~allowed, -torch.inf)
        values = planner.critic.values(planner.critic.network(seen)[:, 0].double())
        return Judgement(logits.cpu().numpy(), values.cpu().numpy())
