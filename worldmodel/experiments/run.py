"""A run: an agent, what it has gathered, and the folder that keeps both."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np

from worldmodel.core.interrupts import Shield
from worldmodel.core.networks import one_thread
from worldmodel.core.policy import Policy
from worldmodel.core.protocols import Agent
from worldmodel.core.trainer import Trainer
from worldmodel.core.transitions import Transitions
from worldmodel.data.arrays import to_arrays
from worldmodel.errors import RunError, SettingsError
from worldmodel.experiments import checkpoints
from worldmodel.experiments.config import Config
from worldmodel.experiments.curves import Point
from worldmodel.experiments.estimates import Estimate, estimate
from worldmodel.experiments.evaluation import Evaluation
from worldmodel.experiments.folders import Folder, RunFolder
from worldmodel.experiments.logged import export
from worldmodel.experiments.settings import Settings
from worldmodel.models.dream import WorldModel
from worldmodel.planners.agent import ModelBasedAgent
from worldmodel.planners.retarget import plan_for


class Run:
    """What `train`, `resume` and `load` return. One from `start` or `reopen` is open to `ask`.

    Attributes:
        curve: a `Point` for each evaluation, or for each round if there were none.
        seconds: CPU time spent gathering and learning.
        stopped: why training stopped, in words.
    """

    unit = "real steps"
    brief_seconds = 0.5
    """Less work than this is not worth a checkpoint."""

    def __init__(
        self, config: Config, trainer: Trainer, storage: RunFolder, seconds: float = 0.0
    ) -> None:
        self.config, self.trainer, self.storage = config, trainer, storage
        self.spaces, trainer.store = trainer.spaces, storage.append
        self.curve: list[Point] = storage.read_curve()
        self.seconds = max([seconds, *(point.seconds for point in self.curve)])
        self.stopped: str | None = None
        self._policy: tuple[Agent, Policy] | None = None

    def __repr__(self) -> str:
        what = f"{self.settings.agent} on {self.config.env}"
        return f"<Run of {what}: {self.steps:,} steps, in {self.folder}>"

    @property
    def settings(self) -> Settings:
        return self.config.settings

    @property
    def folder(self) -> Path:
        return self.storage.path

    @property
    def is_open(self) -> bool:
        return self.storage.is_locked

    @property
    def steps(self) -> int:
        """Real steps gathered for learning. Logged data and evaluation do not count."""
        return self.trainer.steps

    @property
    def eval_steps(self) -> int:
        """Real steps spent on evaluation."""
        return self.curve[-1].eval_steps if self.curve else 0

    @property
    def transitions(self) -> Transitions[np.ndarray]:
        """Every real transition, logged ones first, as vectors."""
        return self.trainer.real.data

    @property
    def agent(self) -> Policy:
        if self._policy is None or self._policy[0] is not self.trainer.agent:
            self._policy = self.trainer.agent, self.trainer.policy
        return self._policy[1]

    @property
    def model(self) -> WorldModel | None:
        """The learned model. None for a model-free agent, and before the first round ends."""
        agent = self.trainer.agent
        if not (isinstance(agent, ModelBasedAgent) and agent.planned):
            return None
        return WorldModel(agent.model, agent.task, self.spaces, self.trainer.replay.data)

    def _require_model(self) -> WorldModel:
        if (model := self.model) is None:
            raise SettingsError(f"this run of {self.settings.agent} has no model")
        return model

    def plan(self, reward: Callable[[Any, Any, Any], float]) -> Policy:
        """A policy for `reward(observation, action, next_observation)`, with no real step."""
        model, agent = self._require_model(), self.trainer.agent
        assert isinstance(agent, ModelBasedAgent)
        with one_thread():
            return plan_for(reward, model, agent.make_planner)

    def estimate(self) -> Estimate:
        """The agent's return inside the learned model, with no real step."""
        return estimate(self.trainer.agent, self._require_model(), self.settings.episode_cap)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Every real transition in the environment's own numbers, as `data=` takes them."""
        return to_arrays(self.transitions, self.spaces)

    def export(self, destination: Folder) -> Path:
        """Write every real transition to a `.csv` or `.npz` file, or to `minari:ID`."""
        return export(self.folder, destination)

    def ask(self, observation: Any, info: Mapping[str, Any] | None = None) -> Any:
        """The action to take next. It explores, unlike `agent.act`."""
        with self.learning():
            return self.trainer.ask(observation, info)

    def tell(
        self,
        observation: Any,
        reward: float,
        terminated: bool = False,
        truncated: bool = False,
        info: Mapping[str, Any] | None = None,
    ) -> None:
        """What came of the action that was asked for. At the end of a round, this learns."""
        with self.learning(), Shield().installed() as shield, shield:
            self.trainer.tell(observation, reward, bool(terminated), bool(truncated), info)
        if self.trainer.round_is_over():
            self.improve()

    def improve(self) -> None:
        """Learn from every step told so far, without waiting for the round to end."""
        with self.learning():
            if self.trainer.learned == len(self.trainer.real):
                return
            self.trainer.improve()
        self.save()
        self.mark()

    def close(self) -> None:
        """Learn from the last steps, and give up the folder."""
        try:
            if self.is_open:
                self.improve()
        finally:
            self.storage.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        if kind is not None:  # the steps are safe, and whoever interrupts does not want to wait
            self.storage.close()
        self.close()

    @contextmanager
    def learning(self) -> Iterator[None]:
        """Work that changes the agent, and counts toward `seconds`."""
        if not self.is_open:
            raise RunError(f"this run is closed: go on with wm.reopen({str(self.folder)!r})")
        start = time.process_time()
        with one_thread():
            yield
        self.seconds += time.process_time() - start

    def point(self, evaluation: Evaluation | None = None) -> Point:
        """Where the run stands now."""
        result = evaluation or Evaluation((), 0)
        gap = math.nan if result.gap is None else result.gap
        spent = self.eval_steps + result.steps
        return Point(self.steps, result.returns, self.seconds, self.trainer.model_error, spent, gap)

    def mark(self, evaluation: Evaluation | None = None, write: bool = True) -> None:
        """Add a point to the curve."""
        earlier = [point for point in self.curve if point.steps < self.steps]
        self.curve = [*earlier, self.point(evaluation)]
        if write:
            self.storage.write_curve(self.curve)

    def save(self) -> None:
        checkpoints.save(self.storage, self.trainer, self.seconds)
