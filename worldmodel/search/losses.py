"""How a policy learns from the search."""

import torch
from torch import Tensor


def policy_loss(logits: Tensor, allowed: Tensor, targets: Tensor) -> Tensor:
    """The mean cross-entropy from `targets` to the policy over the allowed actions. All (B, A)."""
    return torch.nn.functional.cross_entropy(logits.masked_fill(~allowed, -1e9), targets)
