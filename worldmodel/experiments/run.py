"""A run: an agent, what it has gathered, and the folder that keeps both."""

import math
import time
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from worldmodel.core.history import History
from worldmodel.core.networks import one_thread
from worldmodel.core.policy import Policy
from worldmodel.core.protocols import Agent, Task
from worldmodel.core.snapshots import restore, snapshot
from worldmodel.core.spaces import Spaces
from worldmodel.core.trainer import Trainer
from worldmodel.core.transitions import Transitions
from worldmodel.errors import RunError, SettingsError
from worldmodel.experiments import folders
from worldmodel.experiments.agents import Recipe
from worldmodel.experiments.curves import Point
from worldmodel.experiments.evaluation import Evaluation
from worldmodel.experiments.folders import Config, RunFolder
from worldmodel.experiments.resources import check_memory
from worldmodel.experiments.settings import Settings
from worldmodel.models.dream import WorldModel
from worldmodel.models.memory import memory_needed
from worldmodel.planners.agent import ModelBasedAgent
from worldmodel.planners.retarget import plan_for

HIGHEST_GAMMA = 0.9999
"""A learned model may hold an endless paying cycle, so its values are always discounted."""
OFFLINE_CAUTION = 4.0


class Run:
    """What `train`, `resume` and `load` return. One from `start` or `reopen` takes `ask` and `tell`.

    Attributes:
        curve: a `Point` for each evaluation, or for each round if there were none.
        stopped: why training stopped, in words.
    """

    def __init__(self, config: Config, spaces: Spaces, recipe: Recipe) -> None:
        self.config, self.spaces, self._recipe = config, spaces, recipe
        self.curve: list[Point] = []
        self.seconds, self.eval_steps = 0.0, 0
        self.stopped: str | None = None
        self.is_open = False
        self._policy: tuple[Agent, Policy] | None = None
        self.trainer = Trainer(spaces, self._make_agent, self._store, self._choose_memory)
        if self.settings.memory:
            self.trainer.remember(self.settings.memory)

    def attach(self, storage: RunFolder, writable: bool = True) -> None:
        self.storage, self.is_open = storage, writable

    def __repr__(self) -> str:
        return f"<Run of {self.settings.agent} on {self.config.env}: {self.steps:,} steps, in {self.folder}>"

    @property
    def settings(self) -> Settings:
        return self.config.settings

    @property
    def folder(self) -> Path:
        return self.storage.path

    @property
    def steps(self) -> int:
        """Real steps gathered for learning. Logged data and evaluation do not count."""
        return self.trainer.steps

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

    def plan(self, reward: Callable[[Any, Any, Any], float]) -> Policy:
        """A policy for `reward(observation, action, next_observation)`, with no real step."""
        agent, model = self.trainer.agent, self.model
        if model is None or not isinstance(agent, ModelBasedAgent):
            raise SettingsError(f"this run of {self.settings.agent} has no model to plan in")
        with one_thread():
            return plan_for(reward, model, agent.make_planner)

    def ask(self, observation: Any, info: Mapping[str, Any] | None = None) -> Any:
        """The action to take next. It explores, unlike `agent.act`."""
        with self._learning():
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
        with self._learning():
            reward = 0.0 if self.settings.reward_free else reward
            self.trainer.tell(observation, reward, bool(terminated), bool(truncated), info)
        if self.trainer.round_is_over():
            self.improve()

    def improve(self) -> None:
        """Learn from every step told so far, without waiting for the round to end."""
        with self._learning():
            if self.trainer.learned == len(self.trainer.real):
                return
            self.trainer.improve()
        self.save()
        self.mark()

    def close(self) -> None:
        """Learn from the last steps, and give up the folder."""
        if self.is_open:
            with self:
                pass

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        try:
            if kind is None:
                self.improve()
        finally:
            self.is_open = False
            self.storage.close()

    @contextmanager
    def _learning(self) -> Iterator[None]:
        if not self.is_open:
            raise RunError(f"this run is closed: go on with wm.reopen({str(self.folder)!r})")
        start = time.process_time()
        with one_thread():
            yield
        self.seconds += time.process_time() - start

    def point(self, evaluation: Evaluation | None = None) -> Point:
        """Where the run stands now."""
        returns = evaluation.returns if evaluation else ()
        gap = math.nan if evaluation is None or evaluation.gap is None else evaluation.gap
        return Point(
            self.steps, returns, self.seconds, self.trainer.model_error, self.eval_steps, gap
        )

    def mark(self, evaluation: Evaluation | None = None) -> None:
        """Add a point to the curve."""
        self.eval_steps += evaluation.steps if evaluation else 0
        earlier = [point for point in self.curve if point.steps < self.steps]
        self.curve = [*earlier, self.point(evaluation)]
        self.storage.write_curve(self.curve)

    def save(self) -> None:
        records = self.trainer.real.records
        progress = {
            "records": len(records),
            "records_checksum": zlib.crc32(records.view(np.uint8)),
            "memory": self.trainer.history.depth,
            "seconds": self.seconds,
        }
        arrays = {name: np.array(value) for name, value in progress.items()}
        self.storage.write_checkpoint(arrays | dict(snapshot(self.trainer, "trainer")))

    def restore(self) -> None:
        """Read the folder. Steps since the last checkpoint are relived only to learn on."""
        storage, trainer, kind = self.storage, self.trainer, self.trainer.real.records.dtype
        self.curve, saved = storage.read_curve(), storage.read_checkpoint()
        logged = storage.read_records(folders.LOGGED, kind)
        gathered = storage.read_records(folders.TRANSITIONS, kind)
        trainer.logged = len(logged)
        trainer.extend(logged)
        if saved is not None:
            with storage.reading(folders.AGENT):
                covered, checksum = int(saved["records"]) - len(logged), saved["records_checksum"]
                self.seconds = float(saved["seconds"])
                trainer.remember(replace(self.settings, memory=int(saved["memory"])).memory or 0)
                restore(trainer, "trainer", saved)
            trainer.extend(gathered[:covered])
            gathered = gathered[covered:]
            if zlib.crc32(trainer.real.records.view(np.uint8)) != checksum:
                raise RunError(f"the transitions in {self.folder} are damaged or missing")
        self.eval_steps = self.curve[-1].eval_steps if self.curve else 0
        if self.is_open:
            with self._learning():
                if trainer.logged and not trainer.learned:
                    trainer.improve()
                trainer.relive(gathered, self.settings.steps)
        else:
            trainer.extend(gathered)

    def set_budget(self, steps: int | None) -> None:
        if steps is not None and steps < self.steps:
            raise SettingsError(f"steps is a total, and the run already has {self.steps:,}")
        check_memory(self.trainer.history, steps or 0, "neural" in self._recipe.parts)
        self.config = replace(self.config, settings=replace(self.settings, steps=steps))
        self.storage.write_config(self.config)

    def _store(self, record: np.ndarray) -> None:
        self.storage.append(record)

    def _make_agent(self, history: History) -> Agent:
        settings = self.settings
        # With no real step to come, nothing will ever correct the model's errors.
        caution = OFFLINE_CAUTION if settings.steps == 0 else 1.0
        gamma = min(settings.gamma, HIGHEST_GAMMA)
        return self._recipe(
            Task(history, gamma, settings.seed, settings.effort, caution, settings.device)
        )

    def _choose_memory(self, trainer: Trainer) -> int:
        if self.settings.memory is not None or not isinstance(trainer.agent, ModelBasedAgent):
            return trainer.history.depth
        return (
            memory_needed(trainer.agent.model, trainer.real.data, trainer.learned)
            or trainer.history.depth
        )
