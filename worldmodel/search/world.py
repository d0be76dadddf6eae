"""All that the search knows of a task."""

from typing import NamedTuple, Protocol

import numpy as np


class Steps(NamedTuple):
    """One sampled step for each row of a batch."""

    states: np.ndarray
    rewards: np.ndarray
    """For whoever took the step."""
    discounts: np.ndarray
    """0 where the episode has ended, and negative where the turn has passed to an opponent."""
    keys: np.ndarray
    """int64: equal for the draws of one step that came to the same outcome."""


class Judgement(NamedTuple):
    """A first opinion of each state, for whoever is to act in it."""

    logits: np.ndarray
    """(B, actions): the policy, with minus infinity for an action that is not allowed."""
    values: np.ndarray


class World(Protocol):
    """A model with a policy and a value. A batch of states is an array of any type."""

    draws: int
    """How many outcomes to sample from a step at a time, or 0 if no step involves chance."""
    recurs: bool
    """Whether states come up again, and have the same key wherever they do."""
    least_spread: float
    """Actions are compared on the scale of their spread in value, but on no finer one than this."""
    win: float
    """The value that nothing can beat, or infinity. Its negative is a loss."""

    def step(self, states: np.ndarray, actions: np.ndarray) -> Steps: ...

    def judge(self, states: np.ndarray) -> Judgement: ...
