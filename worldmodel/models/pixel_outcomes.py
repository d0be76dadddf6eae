"""All that the pixel model predicts beside the frame, read from one row of outputs a future."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from worldmodel.core.features import Features
from worldmodel.core.planes import SURVEYED
from worldmodel.core.protocols import Task
from worldmodel.core.transitions import Transitions
from worldmodel.models.outcomes import likely_mask
from worldmodel.models.rewards import RewardRange

CHANCE, ENDS, PAYS, AMOUNT, LAST_AMOUNT, MASK = range(6)
"""The columns: the future's own log-odds, then those of an ending and of an unusual reward, what
that reward is if the task goes on and if it ends, the mask, and the rest of the observation."""
RARE = 3.0
"""The log-odds against an ending or a reward, before any training."""
STAKES = 3.0
"""How much more these count than one cell of the frame."""


class PixelOutcomes:
    """Rewards in games are mostly one value, so whether and how much are predicted apart."""

    persists = ("usual", "going", "ending", "changes", "ends", "masked")

    def __init__(self, task: Task) -> None:
        self.task, observations = task, task.history.observations
        self._columns = observations.beside_frame
        self._rest = observations.only(self._columns)
        self._rest_start = MASK + task.actions.mask_width
        self.size = self._rest_start + self._rest.features
        self.usual, self.going, self.ending = 0.0, RewardRange(), RewardRange()
        self.changes, self.ends, self.masked = Features(self._rest, task.device), False, False
        self._is_number = task.tensor(np.arange(self._rest.width) < self._rest.numbers)
        self._low, self._high = task.tensor(self._rest.bounds)
        self._whole = task.tensor(self._rest.whole_columns)

    def calibrate(self, data: Transitions[np.ndarray]) -> None:
        values, counts = np.unique(data.reward, return_counts=True)
        self.usual = float(values[counts.argmax()])
        for kind, ended in (self.going, False), (self.ending, True):
            unusual = data.reward[(data.reward != self.usual) & (data.terminated == ended)]
            kind.fit(unusual if len(unusual) else np.array([self.usual]))
        self.ends, self.masked = bool(data.terminated.any()), not data.next_mask.all()
        if self._rest.numbers:
            rows = np.linspace(0, len(data.reward) - 1, 4 * SURVEYED).astype(int)
            before, after = (each[rows][:, self._columns] for each in (data.state, data.next_state))
            self.changes.fit(after.astype(float) - before)

    def amounts(self, data: Transitions[np.ndarray]) -> np.ndarray:
        """The rewards as `loss` takes them: scaled, or NaN for the usual one."""
        last, other = (kind.scaled(data.reward) for kind in (self.ending, self.going))
        return np.where(data.reward == self.usual, np.nan, np.where(data.terminated, last, other))

    def loss(
        self, outputs: Tensor, steps: Transitions[Tensor], before: Tensor, after: Tensor
    ) -> Tensor:
        """(B, futures). `before` and `after` are what the observations hold beside the frame."""
        ended, paid = steps.terminated[:, None], ~steps.reward.isnan()[:, None]
        amount = torch.where(ended, outputs[..., LAST_AMOUNT], outputs[..., AMOUNT])
        loss = paid * (amount - steps.reward.nan_to_num()[:, None]).square()
        loss = loss + _surprise(outputs[..., ENDS] - RARE, ended)
        loss = STAKES * (loss + _surprise(outputs[..., PAYS] - RARE, paid))
        if self.masked:
            masks = outputs[..., MASK : self._rest_start]
            loss = loss + ~ended * _surprise(masks, steps.next_mask[:, None]).sum(-1)
        if self._rest.width:
            rest = outputs[..., self._rest_start :]
            truth = self.changes(after - before * self._is_number)[:, None]
            loss = loss + STAKES * (rest - truth)[..., : self._rest.numbers].square().sum(-1)
            for logits, chosen in zip(*map(self.changes.categories, (rest, truth)), strict=True):
                loss = loss - STAKES * (logits.log_softmax(-1) * chosen).sum((-2, -1))
        return loss

    def sample(
        self, outputs: Tensor, generator: torch.Generator
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        """Rewards, endings and masks, from (B, size) outputs."""
        luck = torch.rand(len(outputs), 2, generator=generator, device=outputs.device)
        ended, paid = (luck < (outputs[:, ENDS:AMOUNT] - RARE).sigmoid()).unbind(1)
        ended = ended & self.ends
        last, amount = outputs[:, LAST_AMOUNT], outputs[:, AMOUNT]
        amount = torch.where(ended, self.ending.unscale(last), self.going.unscale(amount))
        mask = likely_mask(outputs[:, MASK : self._rest_start]) if self.masked else None
        return torch.where(paid, amount, self.usual), ended, mask

    def rest(self, outputs: Tensor, before: Tensor) -> Tensor:
        """What the next observation holds beside its frame."""
        after = self.changes.vectors(outputs[:, self._rest_start :]) + before * self._is_number
        return torch.where(self._whole, after.round(), after).clamp(self._low, self._high)


def _surprise(logits: Tensor, happened: Tensor) -> Tensor:
    return softplus(torch.where(happened, -logits, logits))
