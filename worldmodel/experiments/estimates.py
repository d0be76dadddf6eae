"""How well a policy does inside the learned model, where there is no environment to ask."""

from dataclasses import dataclass
from statistics import fmean

from worldmodel.core.networks import one_thread
from worldmodel.core.policy import Policy
from worldmodel.experiments.evaluation import FIRST_SEED, play
from worldmodel.models.dream import WorldModel

HORIZON = 1000
"""Where imagined episodes are cut, if neither the data nor `episode_cap` gives a limit."""
IMAGINED_STEPS = 10_000
LEAST_EPISODES = 3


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


def estimate(policy: Policy, model: WorldModel, episode_cap: int | None) -> Estimate:
    horizon = episode_cap or model.time_limit or HORIZON
    dream = model.as_env(horizon)
    returns: list[float] = []
    most_effort = 0.1 if model.task.states.frame else 1  # a frame costs many times a vector
    steps, wanted = 0, IMAGINED_STEPS * min(model.task.effort, most_effort)
    with one_thread():
        while len(returns) < LEAST_EPISODES or steps < wanted:
            total, length = play(policy, dream, FIRST_SEED + len(returns))
            returns.append(total)
            steps += length
    return Estimate(tuple(returns), horizon)
