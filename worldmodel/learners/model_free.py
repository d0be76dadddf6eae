"""The baselines: agents that learn from real transitions alone."""

import numpy as np

from worldmodel.core.protocols import Learner, Task, act_once
from worldmodel.core.replay import Replay
from worldmodel.core.transitions import Transitions
from worldmodel.learners.actor_critic import ActorCritic
from worldmodel.learners.deep_q import DeepQ
from worldmodel.learners.q_table import QTable


def updates_due(steps: int, per_step: float) -> int:
    return int(steps * per_step) - int((steps - 1) * per_step)


class RandomAgent:
    persists = ("rng",)

    def __init__(self, task: Task) -> None:
        self.task, self.rng = task, task.rng("random agent")
        self._playing = task.rng("random play")

    def act(self, state: np.ndarray, mask: np.ndarray) -> np.ndarray:
        return self.task.actions.sample(self._playing, mask)

    def explore(self, replay: Replay, state: np.ndarray, mask: np.ndarray) -> np.ndarray:
        return self.task.actions.sample(self.rng, mask)

    def improve(self, replay: Replay) -> None:
        return None


class TabularQ:
    """ε-greedy Q-learning. Beyond the update for each new step, more effort replays old ones."""

    persists = ("table", "learned")

    def __init__(self, task: Task) -> None:
        self.task, self.table, self.learned = task, QTable(task), 0

    def act(self, state: np.ndarray, mask: np.ndarray, noise: float = 0.0) -> np.ndarray:
        return self.table.choose(state[None], self.table.choices.allowed(mask), noise)[0]

    def explore(self, replay: Replay, state: np.ndarray, mask: np.ndarray) -> np.ndarray:
        self._catch_up(replay)
        return self.act(state, mask, noise=0.1)

    def improve(self, replay: Replay) -> None:
        self.table.calibrate(replay.data)
        self._catch_up(replay)

    def _catch_up(self, replay: Replay) -> None:
        data = replay.data
        while self.learned < len(replay):
            self._update(data, self.learned)
            self.learned += 1
            for _ in range(updates_due(self.learned, self.task.effort) - 1):
                self._update(data, int(self.table.rng.integers(self.learned)))

    def _update(self, data: Transitions[np.ndarray], row: int) -> None:
        table = self.table
        here, there = table.rows(np.array([data.state[row], data.next_state[row]]))
        pair, target = (here, table.choices.index(data.action[row])), data.reward[row]
        if not data.terminated[row]:
            allowed = table.choices.allowed(data.next_mask[row])
            target += self.task.gamma * table.q[there, allowed].max()
        # Full steps suit a deterministic world, and smaller ones later average out a noisy one.
        rate = (1 + table.visits[pair] / 10) ** -0.7
        table.visits[pair] += 1
        table.q[pair] += rate * (target - table.q[pair])


class ReplayAgent:
    """Trains a learner on multi-step returns drawn from replay: `effort` updates a real step."""

    persists = ("learner", "rng", "calibrated")
    WARM_UP = 100
    BURST = 8
    """Gradient steps whose returns are worked out together, which costs far less than apart."""

    def __init__(self, task: Task, learner: Learner, batch: int, reach: int, noise: float) -> None:
        self.task, self.learner, self.batch, self.noise = task, learner, batch, noise
        self.rng, self.calibrated = task.rng("replay"), 0
        self._ahead = np.arange(reach)

    def act(self, state: np.ndarray, mask: np.ndarray, noise: float = 0.0) -> np.ndarray:
        return act_once(self.task, self.learner, state, mask, noise)

    def explore(self, replay: Replay, state: np.ndarray, mask: np.ndarray) -> np.ndarray:
        steps = len(replay)
        if steps < self.WARM_UP:
            return self.task.actions.sample(self.rng, mask)
        if steps > 1.02 * self.calibrated:
            self.learner.calibrate(replay.data)
            self.calibrated = steps
        for _ in range(updates_due(steps, self.task.effort / self.BURST)):
            self.update(replay)
        return self.act(state, mask, self.noise * (0.05 + 0.95 * 0.5 ** (steps / 1000)))

    def improve(self, replay: Replay) -> None:
        return None

    def update(self, replay: Replay) -> None:
        """One burst of gradient steps."""
        data, size, tensor, gamma = replay.data, len(replay), self.task.tensor, self.task.gamma
        starts = self.rng.integers(size, size=self.BURST * self.batch)
        rows = starts[:, None] + self._ahead
        # A return stops short at the end of its episode, or of the replay.
        broken = (rows >= size) | data.first[rows % size]
        broken[:, 0] = False
        counted = ~np.logical_or.accumulate(broken, axis=1)
        rewards = (data.reward[rows % size] * counted) @ gamma**self._ahead
        lengths = counted.sum(axis=1)
        lasts = starts + lengths - 1
        masks = data.next_mask[lasts]
        values = self.learner.value(
            tensor(data.next_state[lasts]), None if masks.all() else tensor(masks)
        )
        returns = tensor(rewards) + tensor(gamma**lengths * ~data.terminated[lasts]) * values
        lessons = tensor(data.state[starts]), tensor(data.action[starts]), returns
        for states, actions, targets in zip(
            *(each.split(self.batch) for each in lessons), strict=True
        ):
            self.learner.descend(states, actions, targets, 1.0)


def dqn(task: Task, hidden: int = 128, batch: int | None = None) -> ReplayAgent:
    # A frame is dear to read, so it gets DQN's usual small batch and step size.
    usual, rate, lag = (32, 2.5e-4, 200) if task.states.frame else (64, 1e-3, 50)
    return ReplayAgent(task, DeepQ(task, hidden, rate, lag), batch or usual, reach=3, noise=1.0)


def sac(task: Task, hidden: int = 128, batch: int = 128) -> ReplayAgent:
    learner = ActorCritic(task, hidden, 1e-3, lag=50, critics=2)
    return ReplayAgent(task, learner, batch, reach=3, noise=0.2)
