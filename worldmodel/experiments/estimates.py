"""How well a policy does inside the learned model, where there is no environment to ask."""

from dataclasses import dataclass
from statistics import fmean

import numpy as np
import torch

from worldmodel.core.networks import one_thread
from worldmodel.core.protocols import Agent
from worldmodel.models.dream import WorldModel

HORIZON = 1000
"""Where imagined episodes are cut, if neither the data nor `episode_cap` gives a limit."""
IMAGINED_STEPS = 10_000
LEAST_EPISODES, MOST_AT_ONCE = 3, 64


@dataclass(frozen=True)
class Estimate:
    """Not a measurement: the policy was trained in this model, so it tends to be too high."""

    returns: tuple[float, ...]
    """One for each imagined episode."""
    horizon: int
    """The most steps that an imagined episode could take."""

    @property
    def mean(self) -> float:
        return fmean(self.returns)

    def __str__(self) -> str:
        return (
            f"estimated return {self.mean:.4g}, not measured: the mean of {len(self.returns):,} "
            f"episodes of up to {self.horizon:,} steps inside the learned model"
        )


def estimate(agent: Agent, model: WorldModel, episode_cap: int | None) -> Estimate:
    task, horizon = model.task, episode_cap or model.time_limit or HORIZON
    most_effort = 0.1 if task.states.frame else 1  # a frame costs many times a vector
    steps, wanted = 0, IMAGINED_STEPS * min(task.effort, most_effort)
    at_once = int(np.clip(wanted / horizon, LEAST_EPISODES, MOST_AT_ONCE))
    rng, generator = task.rng("estimate"), task.generator("estimate")
    returns: list[float] = []
    with one_thread():
        while steps < wanted:
            starts = rng.choice(np.flatnonzero(model.data.first), at_once)
            totals, taken = _play_together(agent, model, starts, horizon, generator)
            returns, steps = returns + totals, steps + taken
    return Estimate(tuple(returns), horizon)


def _play_together(
    agent: Agent, model: WorldModel, starts: np.ndarray, horizon: int, generator: torch.Generator
) -> tuple[list[float], int]:
    """The returns, and the steps taken. A model's step costs little more for many episodes."""
    space = model.spaces.actions
    states, masks = model.data.state[starts], model.data.mask[starts]
    totals, live, steps = np.zeros(len(starts)), np.arange(len(starts)), 0
    for _ in range(horizon):
        # Through the space and back, to be rounded as a real action is.
        actions = np.array([space.encode(space.decode(a)) for a in map(agent.act, states, masks)])
        states, rewards, ended, masks = model.imagine(states, actions, generator)
        totals[live] += rewards
        states, masks, steps = states[~ended], masks[~ended], steps + len(live)
        if not len(live := live[~ended]):
            break
    return totals.tolist(), steps
