"""The neural world model: dynamics and outcomes, refitted each round from where they stood."""

import numpy as np
import torch
from torch import Tensor

from worldmodel.core.features import Features
from worldmodel.core.protocols import Prediction, Task
from worldmodel.core.transitions import Transitions
from worldmodel.models.dynamics import Dynamics
from worldmodel.models.outcomes import Lesson, Outcomes
from worldmodel.tune import T

REVIEWED = 4096
"""The most transitions on which errors are measured."""
WIDEST = 256


class NeuralModel:
    persists = (
        "states",
        "observations",
        "dynamics",
        "outcomes",
        "generator",
        "column_errors",
        "underfits",
    )

    def __init__(self, task: Task) -> None:
        self.task, self.generator = task, task.generator("neural model")
        self.states = Features(task.states, task.device)
        self.observations = Features(task.history.observations, task.device)
        self.actions = Features.within_bounds(task.actions, task.device)
        inputs = task.states.features + task.actions.features
        self.dynamics = Dynamics(task, inputs, self.generator)
        self.outcomes = Outcomes(task, inputs + task.history.observations.features + self.dynamics.numbers, self.generator)
        self.column_errors = np.ones(task.history.observations.width)
        self.underfits = False

    def inputs(self, states: Tensor, actions: Tensor) -> Tensor:
        return torch.cat([self.states(states), self.actions(actions)], 1)

    def _with_next(self, inputs: Tensor, before: Tensor, after: Tensor) -> Tensor:
        n, changes = self.dynamics.numbers, self.dynamics.changes
        change = ((after[:, :n] - before[:, :n] - changes.center) / changes.scale).float()
        return torch.cat([inputs, self.observations(after), change], 1)

    def fit(self, data: Transitions[np.ndarray]) -> float:
        inputs, tensor = self.fit_dynamics(data), self.task.tensor
        following = tensor(self.task.history.latest(data.next_state))
        n = self.dynamics.numbers
        blur = torch.zeros(inputs.shape[1] + self.observations.layout.features + n)
        blur[inputs.shape[1]:][:n] = blur[:n] = T("blur", 0.5) * (self.dynamics.typical_noise * self.dynamics.changes.scale / self.observations.scale).float()
        self.outcomes.blur = blur
        self.outcomes.fit(self._with_next(inputs, tensor(self.task.history.latest(data.state)), following), data, self._lesson(len(inputs)))
        return float(self.column_errors.mean())

    def _lesson(self, size: int) -> Lesson:
        updates = (
            (100 + T("mu", 12.0) * size**0.5) * self.task.effort
        )
        return Lesson(
            np.linspace(1, 0, round(updates) + 2)[:-1].tolist(), int(np.clip(size // 16, 64, 256))
        )

    def fit_dynamics(self, data: Transitions[np.ndarray]) -> Tensor:
        """Returns the inputs that the networks were given."""
        tensor, latest, size = self.task.tensor, self.task.history.latest, len(data.reward)
        seen = np.concatenate([data.state, data.next_state])
        self.states.fit(seen)
        self.observations.fit(latest(seen))
        inputs = self.inputs(tensor(data.state), tensor(data.action))
        self.dynamics.calibrate(latest(data.state), latest(data.next_state))
        targets = self.dynamics.targets(latest(data.state), latest(data.next_state))

        members, lesson = self.dynamics.members, self._lesson(size)
        if self.underfits and members.hidden < WIDEST and size >= T("grow", 2) * members.hidden**2:
            members.widen(2 * members.hidden)
            self.dynamics.adam.forget()
        for pace in lesson.paces:
            rows = torch.randint(
                size, (lesson.batch,), generator=self.generator, device=inputs.device
            )
            loss = self.dynamics.loss(inputs[rows], targets[rows], rows)
            self.dynamics.adam.descend(
                loss, pace * T("mlr", 0.5) / members.hidden, T("prior", 1.0) / size
            )

        rows = torch.randperm(size, generator=self.generator, device=inputs.device)[:REVIEWED]
        errors = self.dynamics.review(inputs[rows], targets[rows], rows)
        self.column_errors = errors.held_out.cpu().numpy()
        fitted, held_out = errors.fitted.mean().item(), errors.held_out.mean().item()
        # Missing its own data nearly as badly as fresh data, the model needs more capacity.
        self.underfits = held_out > 0.01 and fitted > held_out / 3
        return inputs

    def losses(self, data: Transitions[np.ndarray]) -> np.ndarray:
        """Each transition's squared error, by a member that was not fitted to it."""
        tensor, latest = self.task.tensor, self.task.history.latest
        inputs = self.inputs(tensor(data.state), tensor(data.action))
        targets = self.dynamics.targets(latest(data.state), latest(data.next_state))
        rows = torch.arange(len(inputs), device=inputs.device).split(REVIEWED)
        return torch.cat([self.dynamics.misses(inputs[at], targets[at], at) for at in rows]).cpu().numpy()

    @torch.no_grad()
    def step(self, states: Tensor, actions: Tensor, generator: torch.Generator) -> Prediction:
        inputs, latest = self.inputs(states, actions), self.task.history.latest(states)
        observations, doubt = self.dynamics.sample(inputs, latest, generator)
        reward, ended, mask = self.outcomes.sample(self._with_next(inputs, latest, observations), generator)
        return Prediction(observations, reward, ended, mask, doubt)
