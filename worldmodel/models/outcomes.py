"""What a step is worth: its reward, whether it ends the task, and the actions allowed next."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from worldmodel.core.networks import MLP, Adam
from worldmodel.core.protocols import Task
from worldmodel.core.sampling import draw_rows
from worldmodel.core.transitions import Transitions
from worldmodel.models.lessons import Lesson
from worldmodel.models.rewards import RewardRange, Rewards

ENDING_SHARE = 0.25
"""Endings are rare and decisive, so a batch holds at least this share of them."""


def likely_mask(logits: Tensor) -> Tensor:
    """The likeliest action is always allowed, so that no state is a dead end."""
    return logits >= logits.amax(1, keepdim=True).clamp(max=0)


class Outcomes:
    """Steps that go on and steps that end have a reward each, so a crash does not blur the rest.

    `going` predicts the first. `events` predicts the ending, its reward, and the mask. Both read
    a whole transition, with the next observation.
    """

    persists = ("going", "events", "adam", "ending", "ends", "masked")

    def __init__(self, task: Task, inputs: int, generator: torch.Generator) -> None:
        self.task, self._generator = task, generator
        layers = [inputs, *[64 if inputs <= 48 else 128] * 2]
        self.going, self.ending = Rewards(layers, generator), RewardRange()
        self.events = MLP([*layers, 2 + task.actions.mask_width], generator, smooth=True)
        self.adam, self.ends, self.masked = Adam(self.events.weights), False, False

    def fit(
        self, inputs: Tensor, blur: Tensor, data: Transitions[np.ndarray], lesson: Lesson
    ) -> None:
        """`blur` is how far off each input will be when it comes from the model."""
        tensor, ended = self.task.tensor, data.terminated
        going, ending = inputs[tensor(~ended)], inputs[tensor(ended)]
        self.going.fit(going, data.reward[~ended], lesson)
        last_rewards = tensor(self.ending.fit(data.reward[ended]))
        self.ends, self.masked = bool(ended.any()), not data.next_mask.all()
        if self.ends or self.masked:
            masks = tensor(data.next_mask[~ended]).float()
            self._fit_events(going, masks, ending, last_rewards, blur, lesson)

    def _fit_events(
        self,
        going: Tensor,
        masks: Tensor,
        ending: Tensor,
        rewards: Tensor,
        blur: Tensor,
        lesson: Lesson,
    ) -> None:
        size, batch = len(going) + len(ending), lesson.batch
        ends = int(batch * max(ENDING_SHARE, len(ending) / size)) if self.ends else 0
        goes = batch - ends
        # Endings are oversampled. This shift undoes that, so a chance ending keeps its true odds.
        shift = math.log(ends * len(going) / (goes * len(ending))) if ends and goes else 0.0
        ended = (torch.arange(batch, device=blur.device) >= goes).float()
        for rate in lesson.rates(self.events):
            on = draw_rows(len(going), goes, self._generator)
            off = draw_rows(len(ending), ends, self._generator)
            shake = torch.randn(batch, len(blur), generator=self._generator, device=blur.device)
            outputs = self.events(torch.cat([going[on], ending[off]]) + blur * shake)
            loss = cross_entropy(outputs[:, 0] + shift, ended, reduction="sum")
            if self.ending.varies:
                loss = loss + (outputs[goes:, 1] - rewards[off]).square().sum()
            if self.masked:
                loss = loss + cross_entropy(outputs[:goes, 2:], masks[on], reduction="sum")
            # An ending usually hangs on a few inputs, so each input that is used has a price.
            price = 0.5 / size * self.events.input_weights().norm(dim=1).sum()
            self.adam.descend(loss / batch + price, rate, prior=0.03 / size)

    def sample(
        self, inputs: Tensor, generator: torch.Generator
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        """Rewards, endings and masks. A network with nothing to tell apart is not run."""
        reward = self.going(inputs)
        terminated, mask = torch.zeros_like(reward, dtype=torch.bool), None
        if self.ends or self.masked:
            outputs = self.events(inputs)
        if self.ends:
            luck = torch.rand(len(inputs), generator=generator, device=inputs.device)
            terminated = luck < outputs[:, 0].sigmoid()
            reward = torch.where(terminated, self.ending.unscale(outputs[:, 1]), reward)
        if self.masked:
            mask = likely_mask(outputs[:, 2:])
        return reward, terminated, mask
