"""Taking samples. Random ones are made on the device of their generator."""

import math

import numpy as np
import torch
from torch import Tensor


def survey(rows: np.ndarray, most: int) -> np.ndarray:
    """Some of the rows, evenly spaced."""
    return rows[np.arange(0, len(rows), math.ceil(len(rows) / most))]


def draw_rows(size: int, count: int, generator: torch.Generator) -> Tensor:
    """`count` numbers below `size`, which may repeat."""
    return torch.randint(max(size, 1), (count,), generator=generator, device=generator.device)


def shuffled_rows(size: int, generator: torch.Generator) -> Tensor:
    return torch.randperm(size, generator=generator, device=generator.device)


def gumbel_like(logits: Tensor, generator: torch.Generator) -> Tensor:
    """Noise that turns the highest of some logits into a sample from their softmax."""
    uniform = torch.rand(logits.shape, generator=generator, device=logits.device)
    return -(-uniform.clamp_(min=1e-20).log_()).log_()
