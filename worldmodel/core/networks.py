"""Small networks, kept as plain tensors: at this size, overhead costs more than arithmetic."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

_ADAM: dict[str, Any] = {
    "beta1": 0.9,
    "beta2": 0.99,
    "eps": 1e-8,
    "amsgrad": False,
    "maximize": False,
}


@cache
def _keep_freed_memory() -> None:
    """Once glibc has seen a block this large freed, it keeps smaller ones for reuse. Otherwise it
    hands back every batch's memory, and faulting it in again can take half of the time."""
    torch.empty(31 * 2**20, dtype=torch.uint8)


@contextmanager
def one_thread() -> Iterator[None]:
    """Small networks run fastest on one thread, and repeat to the bit on any core count."""
    _keep_freed_memory()
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


class MLP:
    """A perceptron, or `members` of them that run as one batched computation.

    Takes (B, inputs). Returns (B, outputs), or (members, B, outputs). A `smooth` one suits
    physics: SiLU, with a linear path around it. The other kind suits bootstrapped values:
    ReLU, with a layer norm that keeps them from running away.
    """

    persists = ("weights",)

    def __init__(
        self,
        sizes: Sequence[int],
        generator: torch.Generator,
        members: int = 0,
        smooth: bool = False,
    ) -> None:
        self.smooth, self._generator = smooth, generator
        self._lead = (members,) if members else ()
        self._first = int(smooth)
        """Where the layers begin among the weights."""
        self.weights: list[Tensor] = []
        for inputs, outputs in pairwise(sizes):
            self.weights += [self._draw(inputs, outputs, inputs), self._draw(1, outputs, inputs)]
        self.weights[-2] *= 0.1
        self.weights[-1].zero_()
        if smooth:
            self.weights.insert(0, 0 * self._draw(sizes[0], sizes[-1], 1))
        for weight in self.weights:
            weight.requires_grad_()

    def _draw(self, rows: int, columns: int, fan_in: int) -> Tensor:
        weight = torch.empty(*self._lead, rows, columns, device=self._generator.device)
        return weight.uniform_(-(fan_in**-0.5), fan_in**-0.5, generator=self._generator)

    @property
    def hidden(self) -> int:
        return self.weights[-2].shape[-2]

    def input_weights(self) -> Tensor:
        """(inputs, ...): every weight that reads an input directly."""
        return torch.cat(self.weights[: 1 + self.smooth], -1)

    def __call__(self, inputs: Tensor) -> Tensor:
        affine = torch.baddbmm if self._lead else torch.addmm
        x = inputs = inputs.expand(*self._lead, -1, -1) if self._lead else inputs
        weights = self.weights
        for at in range(self._first, len(weights) - 2, 2):
            x = affine(weights[at + 1], x, weights[at])
            x = functional.silu(x) if self.smooth else torch.layer_norm(x, x.shape[-1:]).relu_()
        x = affine(weights[-1], x, weights[-2])
        return affine(x, inputs, weights[0]) if self.smooth else x

    def frozen_copy(self) -> "MLP":
        twin = copy.copy(self)
        twin.weights = [weight.detach().clone() for weight in self.weights]
        return twin

    def member(self, number: int) -> "MLP":
        """One of the members, which shares its weights but takes no gradient for them."""
        twin = copy.copy(self)
        weights, first = [weight.detach() for weight in self.weights], self._first - self.smooth
        twin._lead, twin.weights = (), weights[:first] + [each[number] for each in weights[first:]]
        return twin

    @torch.no_grad()
    def follow(self, leader: "MLP", rate: float) -> None:
        torch._foreach_lerp_(self.weights, leader.weights, rate)

    @torch.no_grad()
    def widen(self, hidden: int) -> None:
        """Grow the hidden layers. New units start with no say, so a smooth net is unchanged."""
        layers = range(self._first, len(self.weights), 2)
        for at in layers:
            weight, bias = self.weights[at : at + 2]
            rows, columns = weight.shape[-2:]
            inputs = rows if at == layers[0] else hidden
            outputs = columns if at == layers[-1] else hidden
            wide, wide_bias = self._draw(inputs, outputs, inputs), self._draw(1, outputs, inputs)
            wide[..., :columns] = 0
            wide[..., :rows, :columns], wide_bias[..., :columns] = weight, bias
            weight.data, bias.data = wide, wide_bias


class Adam:
    """Torch's fused Adam without `torch.optim.Optimizer`, whose upkeep outweighs a small step."""

    persists = ("_means", "_squares", "_counts")

    def __init__(self, weights: Sequence[Tensor]) -> None:
        self.weights = list(weights)
        self.forget()

    def forget(self) -> None:
        self._means = [torch.zeros_like(weight) for weight in self.weights]
        self._squares = [torch.zeros_like(weight) for weight in self.weights]
        # CUDA reads these as float32, whatever the weights are.
        self._counts = [weight.new_zeros((), dtype=torch.float32) for weight in self.weights]

    def descend(self, loss: Tensor, rate: float, prior: float = 0.0) -> None:
        """One step down `loss` + `prior` / 2 × the squared weights."""
        self.step(torch.autograd.grad(loss, self.weights), rate, prior)

    def step(self, slopes: Sequence[Tensor], rate: float, prior: float = 0.0) -> None:
        slopes = [slope.contiguous() for slope in slopes]
        torch._foreach_add_(self._counts, 1)
        moments: Any = self._means, self._squares, [], self._counts
        with torch.no_grad():
            torch._fused_adam_(self.weights, slopes, *moments, lr=rate, weight_decay=prior, **_ADAM)
