"""Predicting a step's reward: by a Gaussian process at first, and later by a network."""

import numpy as np
import torch
from torch import Tensor

from worldmodel.core.features import spread
from worldmodel.core.networks import MLP, Adam
from worldmodel.core.sampling import draw_rows, shuffled_rows
from worldmodel.models.kernel import MOST_INPUTS, MOST_POINTS, MOST_ROWS, Kernel
from worldmodel.models.lessons import Lesson

THRIFT = 1.0
"""With less, luck passes for the effect of an action. With more, many small effects are lost."""


class RewardRange:
    """The rewards of one kind of step. No prediction leaves their range."""

    persists = ("center", "scale", "low", "high")

    def __init__(self) -> None:
        self.center, self.scale, self.low, self.high = 0.0, 1.0, 0.0, 0.0

    @property
    def varies(self) -> bool:
        return self.low < self.high

    def fit(self, rewards: np.ndarray) -> np.ndarray:
        """Returns them scaled."""
        if len(rewards):
            self.center, self.scale = float(rewards.mean()), float(spread(rewards))
            self.low, self.high = float(rewards.min()), float(rewards.max())
        return self.scaled(rewards)

    def scaled(self, rewards: np.ndarray) -> np.ndarray:
        return ((rewards - self.center) / self.scale).astype(np.float32)

    def unscale(self, scaled: Tensor, below: float = 0, above: float = 0) -> Tensor:
        """They may leave the range that was seen by so many scales."""
        low, high = self.low - below * self.scale, self.high + above * self.scale
        return (scaled * self.scale + self.center).clamp(low, high)


class Rewards:
    """Once the network fits the data better than the kernel does, it takes over for good."""

    persists = ("range", "kernel", "by_kernel", "network", "adam", "misfit")

    def __init__(self, layers: list[int], generator: torch.Generator) -> None:
        self.range, self._generator = RewardRange(), generator
        self.kernel, self.by_kernel = Kernel(generator.device, THRIFT), layers[0] <= MOST_INPUTS
        self.network = MLP([*layers, 1], generator, smooth=True)
        self.adam, self.misfit = Adam(self.network.weights), 1.0

    def fit(self, inputs: Tensor, rewards: np.ndarray, lesson: Lesson) -> None:
        targets, size = inputs.new_tensor(self.range.fit(rewards)), len(rewards)
        if not self.range.varies:
            return
        rows = shuffled_rows(size, self._generator)[:MOST_ROWS]
        some, paid = inputs[rows], targets[rows]
        if self.by_kernel:
            self.kernel.fit(some, paid)
            if size <= 2 * MOST_POINTS:
                return
        for rate in lesson.rates(self.network):
            rows = draw_rows(size, lesson.batch, self._generator)
            loss = (self.network(inputs[rows])[:, 0] - targets[rows]).square().mean() / 2
            # The noisier the rewards, the more the prior of small weights counts.
            self.adam.descend(loss, rate, prior=self.misfit / size)
        self.misfit = (self.network(some)[:, 0] - paid).square().mean().item()
        if self.by_kernel:
            self.by_kernel = (self.kernel(some) - paid).square().mean().item() < self.misfit

    def __call__(self, inputs: Tensor) -> Tensor:
        if not self.range.varies:
            return inputs.new_full((len(inputs),), self.range.low)
        if self.by_kernel:
            # Unlike a network, it can be followed some way toward a goal that was never reached.
            return self.range.unscale(self.kernel(inputs), below=3, above=1)
        return self.range.unscale(self.network(inputs)[:, 0])
