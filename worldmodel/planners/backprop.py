"""Train an actor by passing the gradient of its returns back through the model."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from worldmodel.core.networks import MLP, Adam
from worldmodel.core.protocols import Prediction, Task
from worldmodel.core.sampling import draw_rows, shuffled_rows
from worldmodel.core.trainer import CRAMMING_ROUNDS
from worldmodel.core.transitions import Transitions, ages
from worldmodel.learners.critic import Critic
from worldmodel.learners.returns import lambda_returns
from worldmodel.models.neural import Move, NeuralModel
from worldmodel.planners import imagination
from worldmodel.planners.caution import Caution, worn

EPISODES = 64
STEPS = 12
"""How far back gradients pass. The critic values what lies beyond."""
HORIZON = 48
TRACE = 0.9
FORESIGHT = 1 / 8
"""Steps to look ahead for each real one. Further on, a young model's errors outweigh the rest."""
WARINESS = 0.15
"""Doubt has a slope here, which holds a policy back far more than its price alone would."""
ACTOR_RATE, CRITIC_RATE = 0.4, 0.25
"""Each is divided by the width of the network."""
UPDATES = 3
"""Of each network, for each dream."""
BLUR = 0.7
"""Noise on the actor's inputs while it learns, if there is only one real step for each feature.
Without it, the actor leans on directions in which the data barely varies, and runs away later."""
SATURATED, STRAIN = 2.0, 0.03
"""Beyond the first, tanh lets almost no gradient through, so the second nudges the actor back."""
STARTS, SCATTERED, SCATTER = 4096, 0.4, 1.5
"""How many starts a round has, the share that is scattered, and by how many deviations."""
EARLINESS = 0.7
"""Each step into a real episode makes its state this much less likely to be scattered from."""


class Dream(NamedTuple):
    seen: Tensor
    """(STEPS + 1, EPISODES, features)"""
    raw: list[Tensor]
    """The actor's outputs at each step, before noise and tanh."""
    steps: Prediction
    """Each field (STEPS, EPISODES, ...)."""
    last_states: Tensor


class Backprop:
    """For numeric states and actions, after Dreamer (Hafner et al., 2020).

    The model says exactly what a small change of action does. A critic of actions has to find
    that in the differences of large values, which takes far more lessons and stays rough.
    """

    persists = ("actor", "adam", "critic", "caution", "generator", "boldness")

    def __init__(self, task: Task, model: NeuralModel) -> None:
        self.task, self.model, self.generator = task, model, task.generator("backprop")
        self.caution, self.boldness, self._blur = Caution(task, WARINESS), 0.0, 0.0
        layers = [task.states.features, *[model.dynamics.members.hidden] * 2]
        self.actor = MLP([*layers, task.actions.numbers], self.generator, smooth=True)
        self.adam = Adam(self.actor.weights)
        self.critic = Critic(MLP([*layers, 1], self.generator), task.gamma, lag=0)

    @torch.no_grad()
    def act(self, state: np.ndarray, mask: np.ndarray, explore: bool) -> np.ndarray:
        raw = self.actor(self.model.states(self.task.tensor(state[None])))
        return self._actions(raw, self.boldness * explore)[0].cpu().numpy()

    def _actions(self, raw: Tensor, noise: float) -> Tensor:
        if noise:
            shock = torch.randn(raw.shape, generator=self.generator, device=raw.device)
            raw = raw.add(shock, alpha=noise)
        return self.model.actions.vectors(raw.tanh())

    def plan(self, data: Transitions[np.ndarray]) -> None:
        starts, size, device = self._starts(data), len(data.reward), self.task.device
        self.critic.gamma = min(self.task.gamma, 1 - 1 / max(10, FORESIGHT * size))
        self.critic.calibrate(data)
        self.caution.begin_round(data)
        # A few steps teach the model most when they are varied. Later ones refine the policy.
        self.boldness = 0.8 * min(1, 200 / size) ** 0.25
        self._blur = BLUR * min(1, self.task.states.features / size)
        dreams = max(2, round(self.task.effort * (40 + 3 * size**0.5)))
        states, wear = starts[:1], torch.full((EPISODES,), torch.inf, device=device)
        for pace in imagination.paces(dreams):
            over = wear >= 1
            rows = draw_rows(len(starts), EPISODES, self.generator)
            states = torch.where(over[:, None], starts[rows], states)
            dream = self._dream(states, 0.1 + 0.4 * pace)
            wears = wear.masked_fill(over, 0) + worn(0, dream.steps, HORIZON).cumsum(0)
            self._learn(dream, wears >= 1, pace)
            states, wear = dream.last_states, wears[-1]

    def _starts(self, data: Transitions[np.ndarray]) -> Tensor:
        """Real states, and states scattered around the beginnings of real episodes.

        A few episodes show few of the ways to begin, and a policy is lost in all the others.
        """
        real = self.task.tensor(data.state)
        if len(real) < 2 ** real.shape[1]:  # too few to span the space: the model would guess
            return real
        generator, count = self.generator, round(SCATTERED * STARTS)
        chances = self.task.tensor(EARLINESS ** ages(data.first))
        early = real[torch.multinomial(chances, count, True, generator=generator)]
        scatter = torch.normal(early, SCATTER * early.std(0).expand_as(early), generator=generator)
        return torch.cat([scatter, real[draw_rows(len(real), STARTS - count, generator)]])

    def _dream(self, states: Tensor, noise: float) -> Dream:
        seen, raw, moves = [self.model.states(states)], [], []
        for _ in range(STEPS):
            raw.append(self.actor(seen[-1]))
            actions = self._actions(raw[-1], noise)
            moves.append(self.model.move(states, actions, self.generator))
            states = self.task.history.push(states, actions, moves[-1].after)
            seen.append(self.model.states(states))
        # Rewards feed nothing back, so one batch serves for all the steps.
        steps = self.model.settle(Move(*map(torch.cat, zip(*moves, strict=True))), self.generator)
        shaped = (None if each is None else each.unflatten(0, (STEPS, -1)) for each in steps)
        return Dream(torch.stack(seen), raw, Prediction._make(shaped), states.detach())

    def _learn(self, dream: Dream, over: Tensor, pace: float) -> None:
        critic, gamma, rate = self.critic, self.critic.gamma, pace / self.actor.hidden
        values = critic.values(critic.network(dream.seen[1:].flatten(0, 1))).view_as(over)
        rewards, discounts = self.caution.reward(dream.steps), torch.full_like(values, gamma)
        returns = lambda_returns(rewards, discounts, values, TRACE * ~over)
        live = torch.cat([torch.ones_like(over[:1]), ~over[:-1]])
        # The first return, with this share of each later one, counts every reward alike.
        gain = returns[0].sum() + (1 - gamma * TRACE) * (returns * live)[1:].sum()
        slopes, seen = torch.stack(torch.autograd.grad(gain, dream.raw)), dream.seen[:-1].detach()
        # An episode far from the goal has slopes, and errors, that would drown out all the others.
        lengths = slopes.norm(dim=(0, 2), keepdim=True)
        slopes /= lengths.clamp(min=lengths.median() + 1e-20)
        seen, slopes, returns = seen[live], slopes[live], returns.detach()[live]
        for rows in shuffled_rows(len(seen), self.generator).chunk(UPDATES):
            self._teach_actor(seen[rows], slopes[rows], ACTOR_RATE * rate)
            self._teach_critic(seen[rows], returns[rows], CRITIC_RATE * rate)

    def _teach_actor(self, seen: Tensor, slopes: Tensor, rate: float) -> None:
        raw = self.actor(torch.normal(seen, self._blur, generator=self.generator))
        strain = STRAIN * (raw.abs() - SATURATED).relu().square()
        self.adam.descend((strain - raw * slopes).mean(), rate)

    def _teach_critic(self, seen: Tensor, returns: Tensor, rate: float) -> None:
        outputs = self.critic.network(seen)[:, 0]
        values = self.critic.values(outputs.detach())
        reach = 3 * (returns - values).abs().median()
        self.critic.descend(outputs, returns.clamp(values - reach, values + reach), rate)


class BackpropUntilAnEnding:
    """Whether an episode ends has no useful slope. Once one has, a critic of actions takes over."""

    persists = ("smooth", "general", "ends")

    def __init__(self, task: Task, model: NeuralModel) -> None:
        self.smooth, self.general = Backprop(task, model), imagination.actor_critic(task, model)
        self.ends = False

    def plan(self, data: Transitions[np.ndarray]) -> None:
        ended_before, self.ends = self.ends, bool(data.terminated.any())
        if self.ends and not ended_before:  # it makes up for the rounds that it sat out
            for _ in range(min(self.smooth.caution.rounds, CRAMMING_ROUNDS - 1)):
                self.general.plan(data)
        (self.general if self.ends else self.smooth).plan(data)

    def act(self, state: np.ndarray, mask: np.ndarray, explore: bool) -> np.ndarray:
        return (self.general if self.ends else self.smooth).act(state, mask, explore)
