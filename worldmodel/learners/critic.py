"""A value network that does not depend on the scale or offset of rewards."""

import numpy as np
import torch
from torch import Tensor

from worldmodel.core.networks import MLP, Adam
from worldmodel.core.transitions import Transitions


def reward_scale(data: Transitions[np.ndarray], gamma: float) -> tuple[float, float]:
    """The one value that best fits every state, and the typical TD error that it leaves."""
    leak = 1 - gamma * ~data.terminated
    level = data.reward @ leak / (leak @ leak) if leak.any() else 0.0
    error = np.sqrt(np.mean((data.reward - leak * level) ** 2))
    size = np.abs(data.reward).max()
    return float(level), float(error if error > 1e-9 * size else size or 1.0)


class Critic:
    """Values are `level + unit × output`. With a `lag`, a slow copy supplies the bootstrap."""

    persists = ("network", "slow", "adam", "level", "unit", "latest")

    def __init__(self, network: MLP, gamma: float, lag: float) -> None:
        self.network, self.gamma, self.lag = network, gamma, lag
        self.slow = network.frozen_copy() if lag else network
        self.adam = Adam(network.weights)
        self.level, self.unit, self.latest = 0.0, 0.0, network.weights[0].new_zeros(0)

    @torch.no_grad()
    def calibrate(self, data: Transitions[np.ndarray], outputs: slice = slice(None)) -> None:
        """Move to the scale of the returns, keeping the values that `outputs` stand for."""
        level, error = reward_scale(data, self.gamma)
        unit = error * max(1 - self.gamma, 0.01) ** -0.5
        if len(self.latest):  # returns are the better guide, once there are some
            level = self.level + self.unit * self.latest.mean().item()
            unit = max(error, 0.7 * self.unit * self.latest.std().item())
            self.latest = (self.latest * self.unit + (self.level - level)) / unit
        if self.unit:
            for network in {self.network, self.slow}:
                weight, bias = network.weights[-2:]
                weight *= self.unit / unit
                bias *= self.unit / unit
                bias[..., outputs] += (self.level - level) / unit
        self.level, self.unit = level, unit

    def values(self, outputs: Tensor) -> Tensor:
        return outputs * self.unit + self.level

    def descend(self, outputs: Tensor, returns: Tensor, rate: float) -> None:
        """One step down the squared error of the network's `outputs`."""
        self.latest = targets = ((returns - self.level) / self.unit).float()
        self.adam.descend(torch.nn.functional.mse_loss(outputs, targets.expand_as(outputs)), rate)
        if self.lag:
            self.slow.follow(self.network, 1 / self.lag)
