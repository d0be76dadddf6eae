"""Targets for values, from runs of steps."""

import torch
from torch import Tensor


def lambda_returns(
    rewards: Tensor, discounts: Tensor, next_values: Tensor, traces: Tensor
) -> Tensor:
    """All (T, B). A trace is the weight of the next step's return, against the next value."""
    returns = rewards + discounts * next_values
    carried = discounts * traces
    for t in reversed(range(len(returns) - 1)):
        returns[t] = torch.addcmul(returns[t], carried[t], returns[t + 1] - next_values[t])
    return returns
