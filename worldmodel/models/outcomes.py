"""What a step is worth: its reward, whether it ends the task, and the actions allowed next."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from worldmodel.core.features import spread
from worldmodel.core.networks import MLP, Adam
from worldmodel.core.protocols import Task
from worldmodel.core.transitions import Transitions
from worldmodel.tune import T

ENDING_SHARE = 0.25
"""Endings are rare and decisive, so a batch holds at least this share of them."""


class Lesson(NamedTuple):
    paces: list[float]
    """The share of the full step size, for each update."""
    batch: int


class Outcomes:
    """Steps that go on and steps that end have a reward each, so a crash does not blur the rest.

    The networks read a whole transition, with the next observation.
    """

    persists = (
        "rewards",
        "events",
        "adam",
        "center",
        "scale",
        "low",
        "high",
        "noise",
        "ends",
        "masked",
    )

    def __init__(self, task: Task, inputs: int, generator: torch.Generator) -> None:
        self.task, self._generator = task, generator
        hidden = 64 if inputs <= 48 else 128
        self.rewards = MLP([inputs, hidden, hidden, 1], generator, smooth=True)
        self.events = MLP(
            [inputs, hidden, hidden, 2 + task.actions.mask_width], generator, smooth=True
        )
        self.adam = [Adam(self.rewards.weights), Adam(self.events.weights)]
        # Each holds two figures: for steps that go on, and for steps that end.
        self.center, self.scale = [0.0, 0.0], [1.0, 1.0]
        self.low, self.high = [0.0, 0.0], [0.0, 0.0]
        self.noise, self.ends, self.masked = 1.0, False, False

    def fit(self, inputs: Tensor, data: Transitions[np.ndarray], lesson: Lesson) -> None:
        kinds = [np.flatnonzero(~data.terminated), np.flatnonzero(data.terminated)]
        scaled = np.zeros(len(data.reward), np.float32)
        for kind, rows in enumerate(kinds):
            if len(rows):
                rewards = data.reward[rows]
                self.center[kind], self.scale[kind] = float(rewards.mean()), float(spread(rewards))
                self.low[kind], self.high[kind] = float(rewards.min()), float(rewards.max())
                scaled[rows] = (rewards - self.center[kind]) / self.scale[kind]
        self.ends, self.masked = bool(len(kinds[1])), not data.next_mask.all()
        going, ending, rewards_ = *map(self.task.tensor, kinds), self.task.tensor(scaled)
        if self.low[0] < self.high[0]:
            self._fit_rewards(inputs[going], rewards_[going], lesson)
        if self.ends or self.masked:
            masks = self.task.tensor(data.next_mask).float()
            self._fit_events(inputs, rewards_, masks, going, ending, lesson)

    def _draw(self, count: int, batch: int) -> Tensor:
        return torch.randint(
            max(1, count), (batch,), generator=self._generator, device=self.task.device
        )

    def _fit_rewards(self, inputs: Tensor, rewards: Tensor, lesson: Lesson) -> None:
        for pace in lesson.paces:
            rows = self._draw(len(rewards), lesson.batch)
            loss = (self.rewards(inputs[rows])[:, 0] - rewards[rows]).square().mean()
            self.adam[0].descend(
                loss / 2,
                pace * 0.5 / self.rewards.hidden,
                T("prior", 1.0) * self.noise / len(rewards),
            )
        with torch.no_grad():
            self.noise = (self.rewards(inputs)[:, 0] - rewards).square().mean().item()

    def _fit_events(
        self,
        inputs: Tensor,
        rewards: Tensor,
        masks: Tensor,
        going: Tensor,
        ending: Tensor,
        lesson: Lesson,
    ) -> None:
        batch = lesson.batch
        ends = round(batch * max(ENDING_SHARE, len(ending) / len(inputs))) if self.ends else 0
        goes = batch - ends
        # Endings are oversampled. This shift undoes that, so a chance ending keeps its true odds.
        shift = math.log(ends * len(going) / (goes * len(ending))) if ends and goes else 0.0
        ended = (torch.arange(batch, device=inputs.device) >= goes).float()
        for pace in lesson.paces:
            rows = torch.cat(
                [going[self._draw(len(going), goes)], ending[self._draw(len(ending), ends)]]
            )
            outputs = self.events(inputs[rows] + self.blur * torch.randn(batch, inputs.shape[1], generator=self._generator, device=inputs.device))
            loss = cross_entropy(outputs[:, 0] + shift, ended, reduction="sum")
            if self.low[1] < self.high[1]:
                loss = loss + (outputs[goes:, 1] - rewards[rows[goes:]]).square().sum()
            if self.masked:
                loss = loss + cross_entropy(outputs[:goes, 2:], masks[rows[:goes]], reduction="sum")
            self.adam[1].descend(
                loss / batch, pace * 0.5 / self.rewards.hidden, T("eprior", 0.03) / len(inputs)
            )

    def _reward(self, scaled: Tensor, kind: int) -> Tensor:
        return (scaled * self.scale[kind] + self.center[kind]).clamp_(
            self.low[kind], self.high[kind]
        )

    def sample(
        self, inputs: Tensor, generator: torch.Generator
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        """Rewards, endings and masks. A network with nothing to tell apart is not run."""
        if self.low[0] < self.high[0]:
            reward = self._reward(self.rewards(inputs)[:, 0], 0)
        else:
            reward = inputs.new_full((len(inputs),), self.low[0])
        terminated, mask = torch.zeros_like(reward, dtype=torch.bool), None
        if self.ends or self.masked:
            outputs = self.events(inputs)
        if self.ends:
            luck = torch.rand(len(inputs), generator=generator, device=inputs.device)
            terminated = luck < outputs[:, 0].sigmoid()
            reward = torch.where(terminated, self._reward(outputs[:, 1], 1), reward)
        if self.masked:
            # The likeliest action is always allowed, so that no state is a dead end.
            mask = outputs[:, 2:] >= outputs[:, 2:].amax(1, keepdim=True).clamp(max=0)
        return reward, terminated, mask
