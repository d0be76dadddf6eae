"""The neural world model: dynamics and outcomes, refitted each round from where they stood."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from worldmodel.core.features import Features
from worldmodel.core.protocols import Prediction, Task
from worldmodel.core.sampling import draw_rows, shuffled_rows
from worldmodel.core.transitions import Transitions
from worldmodel.models.dynamics import Dynamics
from worldmodel.models.kernel import MOST_ROWS
from worldmodel.models.lessons import Lesson
from worldmodel.models.outcomes import Outcomes
from worldmodel.models.progress import Progress

WIDEST = 256


class Move(NamedTuple):
    """A step whose reward and ending are still open."""

    inputs: Tensor
    before: Tensor
    after: Tensor
    doubt: Tensor
    jolt: Tensor


class NeuralModel:
    """`column_errors` holds the held-out error for each column of the observation."""

    persists = (
        *("states", "seen", "dynamics", "outcomes", "progress"),
        *("generator", "column_errors", "underfits"),
    )

    def __init__(self, task: Task) -> None:
        self.task, self.generator = task, task.generator("neural model")
        observations = task.history.observations
        self.input_size = inputs = task.states.features + task.actions.features
        self.states = Features(task.states, task.device)
        self.seen = Features(observations, task.device)
        self.actions = Features.within_bounds(task.actions, task.device)
        self.dynamics = Dynamics(task, inputs, self.generator)
        whole_step = inputs + observations.features + observations.numbers
        self.outcomes = Outcomes(task, whole_step, self.generator)
        self.progress = Progress(
            observations.features, task.actions.features, task.generator("progress")
        )
        self.column_errors, self.underfits = np.ones(observations.width), False

    def inputs(self, states: Tensor, actions: Tensor) -> Tensor:
        return torch.cat([self.states(states), self.actions(actions)], 1)

    def _whole_step(self, inputs: Tensor, before: Tensor, after: Tensor) -> Tensor:
        change = self.dynamics.targets(before, after)[:, : self.dynamics.numbers]
        return torch.cat([inputs, self.seen(after), change], 1)

    def _tensors(self, data: Transitions[np.ndarray]) -> tuple[Tensor, Tensor, Tensor]:
        """The inputs, and the observations before and after each step."""
        tensor, latest = self.task.tensor, self.task.history.latest
        inputs = self.inputs(tensor(data.state), tensor(data.action))
        return inputs, tensor(latest(data.state)), tensor(latest(data.next_state))

    def fit(self, data: Transitions[np.ndarray]) -> float:
        inputs, before, after = self.fit_dynamics(data)
        lesson = Lesson.on(len(inputs), self.task.effort)
        seen, going = (self.seen(before), self.seen(after)), ~data.terminated
        rows, actions = self.task.tensor(going), inputs[:, self.task.states.features :]
        self.progress.fit(seen[0][rows], actions[rows], seen[1][rows], data.reward[going], lesson)
        if self.progress.explains:
            gains = self.progress(*seen).numpy(force=True)
            data = data._replace(reward=data.reward - going * gains)
        steps, dynamics = self._whole_step(inputs, before, after), self.dynamics
        blur = torch.zeros_like(steps[0])
        for start in 0, inputs.shape[1]:  # the numbers before the step, and after it
            error = dynamics.noise.typical * dynamics.changes.scale / self.seen.scale
            blur[start : start + dynamics.numbers] = error / 2
        self.outcomes.fit(steps, blur, data, lesson)
        return float(self.column_errors.mean())

    def fit_dynamics(self, data: Transitions[np.ndarray]) -> tuple[Tensor, Tensor, Tensor]:
        """Returns the data's `_tensors`, in the new scales."""
        dynamics, latest, size = self.dynamics, self.task.history.latest, len(data.reward)
        states = np.concatenate([data.state, data.next_state])
        self.states.fit(states)
        self.seen.fit(latest(states))
        dynamics.calibrate(latest(data.state), latest(data.next_state))
        inputs, before, after = self._tensors(data)
        targets, hidden = dynamics.targets(before, after), dynamics.members.hidden
        if self.underfits and hidden < WIDEST and size >= 2 * hidden**2:
            dynamics.members.widen(2 * hidden)
            dynamics.adam.forget()

        lesson = Lesson.on(size, self.task.effort)
        for rate in lesson.rates(dynamics.members):
            rows = draw_rows(size, lesson.batch, self.generator)
            loss = dynamics.loss(inputs[rows], targets[rows], rows)
            dynamics.adam.descend(loss, rate, prior=1 / size)

        rows = shuffled_rows(size, self.generator)[:MOST_ROWS]
        errors = dynamics.review(inputs[rows], targets[rows], rows)
        self.column_errors = errors.held_out.cpu().numpy()
        fitted, held_out = errors.fitted.mean().item(), errors.held_out.mean().item()
        # Missing its own data nearly as badly as fresh data, the model may need more capacity.
        self.underfits = held_out > 0.01 and fitted > held_out / 3
        return inputs, before, after

    def losses(self, data: Transitions[np.ndarray]) -> np.ndarray:
        """Each transition's squared error, by a member that was not fitted to it."""
        inputs, before, after = self._tensors(data)
        targets = self.dynamics.targets(before, after)
        batches = torch.arange(len(inputs), device=inputs.device).split(MOST_ROWS)
        misses = [self.dynamics.misses(inputs[rows], targets[rows], rows) for rows in batches]
        return torch.cat(misses).cpu().numpy()

    @torch.no_grad()
    def step(self, states: Tensor, actions: Tensor, generator: torch.Generator) -> Prediction:
        return self.settle(self.move(states, actions, generator), generator)

    def move(self, states: Tensor, actions: Tensor, generator: torch.Generator) -> Move:
        """The first half of a step. Gradients pass through both, with the luck held fixed."""
        inputs, before = self.inputs(states, actions), self.task.history.latest(states)
        return Move(inputs, before, *self.dynamics.sample(inputs, before, generator))

    def settle(self, move: Move, generator: torch.Generator) -> Prediction:
        inputs, before, after, doubt, jolt = move
        reward, ended, mask = self.outcomes.sample(
            self._whole_step(inputs, before, after), generator
        )
        if self.progress.explains:
            reward = reward + ~ended * self.progress(self.seen(before), self.seen(after))
        return Prediction(after, reward, ended, mask, doubt, jolt)
