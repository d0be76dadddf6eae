"""What makes a convolutional network's steps fast on a GPU."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Any, TypeVar

import torch

Step = TypeVar("Step", bound=Callable[..., Any])


def accelerated(step: Step, device: str) -> Step:
    """On CUDA, `step` is compiled and runs in bfloat16, where the card has it.

    A step must not read a tensor's value or draw random numbers, and should end in float32.
    """
    if device != "cuda" or not torch.cuda.is_bf16_supported(including_emulation=False):
        return step
    # Compiling needs Triton, which torch's builds for Windows lack.
    compiled: Any = torch.compile(step) if find_spec("triton") else step
    return mixed(compiled, device)


def mixed(step: Step, device: str) -> Step:
    return torch.autocast(device, torch.bfloat16, cache_enabled=False)(step)
