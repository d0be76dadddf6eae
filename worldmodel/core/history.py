"""States that remember: the latest observation, with the steps that led to it."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch

from worldmodel.core.layout import Layout
from worldmodel.core.transitions import Transitions

BYTE = 255


def _stack_of(observations: Layout, count: int, tail: int) -> Layout:
    low, high = np.hstack([np.tile(observations.bounds, count), np.tile([[0], [BYTE]], tail)])
    whole = np.append(np.tile(observations.whole_columns, count), np.ones(tail, bool))
    return replace(observations, low=low, high=high, whole=whole, sizes=())


class History:
    """Builds states from observations. At depth 0 a state is just its observation.

    Numbers are remembered by their change over each step, which is what stands in for a
    missing velocity. Categories are remembered one higher, with 0 for "before the episode".
    Numeric actions are remembered by their distance from the middle of their range.
    Observations with a frame are simply stacked, the latest first. Behind pictures comes a `tail`
    of the actions between them, a byte for each column: an action often shows only a frame later.
    """

    def __init__(self, observations: Layout, actions: Layout, depth: int = 0) -> None:
        self.observations, self.actions, self.depth = observations, actions, depth
        self._stacked = bool(observations.frame)
        is_picture = observations.frame is not None and not observations.frame.bits
        self.tail = depth * actions.width * is_picture
        if self._stacked:
            self._latest: Any = slice(observations.width)
            self.layout = _stack_of(observations, depth + 1, self.tail) if depth else observations
            return
        step = Layout.join([observations, actions])
        unbounded = np.full(step.numbers, np.inf)
        self._step = Layout(-unbounded, unbounded, step.whole, tuple(n + 1 for n in step.sizes))
        self.layout = Layout.join([observations, *[self._step] * depth])
        categories = self.layout.numbers + np.arange(len(observations.sizes))
        self._latest = np.concatenate([np.arange(observations.numbers), categories])
        self._middle = (actions.low + actions.high) / 2

    def latest(self, states: Any) -> Any:
        """The observations in `states`."""
        return states[..., self._latest] if self.depth else states

    def start(self, observations: np.ndarray) -> np.ndarray:
        """The states at the start of an episode."""
        if not self.depth:
            return observations
        if self._stacked:
            tail = np.zeros((*observations.shape[:-1], self.tail), observations.dtype)
            return np.concatenate([*[observations] * (self.depth + 1), tail], axis=-1)
        states = np.zeros((*observations.shape[:-1], self.layout.width))
        states[..., self._latest] = observations
        return states

    def push(self, states: Any, actions: Any, observations: Any) -> Any:
        """The states after `actions` led to `observations`. Takes arrays or tensors."""
        if not self.depth:
            return observations
        xp: Any = torch if isinstance(states, torch.Tensor) else np
        if self._stacked:
            parts = [observations, states[..., : self.depth * observations.shape[-1]]]
            if self.tail:
                gain, shift = xp.asarray(self._to_bytes, device=actions.device)
                latest = (actions * gain + shift).round().clip(0, BYTE)
                latest = xp.asarray(latest, dtype=states.dtype)
                parts += [latest, states[..., -self.tail : -self.actions.width]]
            return xp.concatenate(parts, axis=-1)
        seen, chosen, before = self.observations.numbers, self.actions.numbers, self.latest(states)
        numbers = self.layout.numbers
        categories = numbers + len(self.observations.sizes)
        parts = [
            observations[..., :seen],
            observations[..., :seen] - before[..., :seen],
            actions[..., :chosen] - xp.asarray(self._middle, device=states.device),
            states[..., seen : numbers - self._step.numbers],
            observations[..., seen:],
            before[..., seen:] + 1,
            actions[..., chosen:] + 1,
            states[..., categories : self.layout.width - len(self._step.sizes)],
        ]
        return xp.concatenate(parts, axis=-1)

    @property
    def byte_actions(self) -> Layout:
        """One action of the tail. Its categories are one higher, with 0 for before the episode."""
        ones, sizes = np.ones(self.actions.numbers), self.actions.sizes
        return Layout(0 * ones, BYTE * ones, ones > 0, tuple(min(n, BYTE) + 1 for n in sizes))

    @cached_property
    def _to_bytes(self) -> np.ndarray:
        """The gain and the shift that turn each column of an action into a byte."""
        low, high = self.actions.bounds
        is_number = np.arange(len(low)) < self.actions.numbers
        gain = np.where(is_number, BYTE / np.where(low < high, high - low, 1), 1)
        return np.array([gain, ~is_number - low * gain])

    def widen(self, data: Transitions[np.ndarray]) -> Transitions[np.ndarray]:
        """Transitions between observations, as transitions between states."""
        states, follows = self.start(data.state), np.flatnonzero(~data.first[1:]) + 1
        for _ in range(self.depth):
            states[follows] = self.push(states, data.action, data.next_state)[follows - 1]
        return data._replace(
            state=states, next_state=self.push(states, data.action, data.next_state)
        )
