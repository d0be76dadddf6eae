"""Stable-Baselines3's algorithms as agents of our loop.

Its `learn` wants to step the environment itself, so these classes take its place: they fill the
algorithm's buffer from our replay, and call its own `train` on its own schedule.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from importlib.util import find_spec
from operator import attrgetter, itemgetter
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np
import safetensors.torch
import torch
from numpy.random.mtrand import get_bit_generator, set_bit_generator

from worldmodel.core.features import Features
from worldmodel.core.layout import Layout
from worldmodel.core.protocols import Task
from worldmodel.core.replay import Replay
from worldmodel.core.transitions import Transitions
from worldmodel.errors import MissingExtraError, SettingsError, import_extra
from worldmodel.experiments.settings import MOST_STEPS


class Baseline(ABC):
    """Subclass one of its children to give the algorithm other `settings` than its defaults.

    Args:
        schedule_steps: what `learn` would be told as its total, which schedules such as
            DQN's exploration are spread over. Without it, the run's budget.
    """

    ALGORITHM: ClassVar[str]
    ACTIONS: ClassVar[tuple[type, ...]]
    persists = ("weights", "chosen", "learned", "_numpy", "_torch", "_sampler")

    def __init__(self, task: Task, schedule_steps: int | None = None, **settings: Any) -> None:
        sb3 = import_extra("stable_baselines3", "sb3")
        if obstacle := self.obstacle(task.actions):
            raise SettingsError(f"{type(self).__name__} cannot work here: {obstacle}")
        self.task, self.learned = task, 0
        self.schedule_steps = schedule_steps or task.steps or MOST_STEPS
        self._features = Features(task.states, "cpu")
        self._numpy = task.rng("sb3")
        self._torch = torch.Generator().manual_seed(task.seed)
        spaces: gym.Env = gym.Env()
        spaces.observation_space = _observation_space(task.states)
        spaces.action_space = _action_space(task.actions)  # type: ignore[assignment]
        spaces.action_space.seed(task.seed)
        self._sampler = spaces.action_space.np_random
        # On a GPU they would draw from a generator that is neither seeded nor saved here.
        settings = {"gamma": task.gamma, "device": "cpu", **deepcopy(settings)}
        with self._own_randomness():
            self.algorithm = getattr(sb3, self.ALGORITHM)("MlpPolicy", spaces, **settings)
        frequency = getattr(self.algorithm, "train_freq", None)
        if settings.get("use_sde") or (frequency and frequency.unit.value != "step"):
            raise SettingsError("use_sde, and a train_freq in episodes, are not supported")
        self.algorithm.set_logger(sb3.common.logger.Logger(None, []))
        self.algorithm.policy.set_training_mode(False)
        self._asked = np.zeros(task.actions.width)
        self.chosen = np.zeros((256, task.actions.width), np.float32)
        """Each action as the algorithm drew it: before clipping, scaling or masking."""

    @classmethod
    def obstacle(cls, actions: Layout) -> str | None:
        if not find_spec("stable_baselines3"):
            return str(MissingExtraError("stable_baselines3", "sb3"))
        if not isinstance(_action_space(actions), cls.ACTIONS):
            return f"it takes only {' or '.join(kind.__name__ for kind in cls.ACTIONS)} actions"
        if (actions.low == actions.high).any():
            return "it cannot scale an action whose bounds are equal"
        return None

    def act(self, state: np.ndarray, mask: np.ndarray) -> np.ndarray:
        action, _ = self.algorithm.predict(self._seen(state), deterministic=True)
        return self._allowed(action, mask)

    def explore(self, replay: Replay, state: np.ndarray, mask: np.ndarray) -> np.ndarray:
        self.improve(replay)
        self._set_clock()
        with self._own_randomness():
            action, drawn = self._draw(self._seen(state))
        if len(replay) == len(self.chosen):
            self.chosen = np.concatenate([self.chosen, np.zeros_like(self.chosen)])
        self.chosen[len(replay)] = drawn
        self._asked = self._allowed(action, mask)
        return self._asked

    def improve(self, replay: Replay) -> None:
        if len(replay) > self.learned:
            taken = replay.data.action[-1]
            if abs(taken - self._asked).max() > 1e-4:  # a logged step, and not its own
                self.chosen[len(replay) - 1] = self._as_drawn(taken)
            self.learned = len(replay)
            self._set_clock()
            with self._own_randomness():
                self._learn(replay.data)
            self.algorithm.policy.set_training_mode(False)

    def _set_clock(self) -> None:
        self.algorithm.num_timesteps = self.learned
        self.algorithm._current_progress_remaining = max(0, 1 - self.learned / self.schedule_steps)

    @abstractmethod
    def _draw(self, seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The action to take, and the action to learn from."""

    @abstractmethod
    def _learn(self, data: Transitions[np.ndarray]) -> None:
        """Do what is due after the last of these steps."""

    def _as_drawn(self, action: np.ndarray) -> np.ndarray:
        return action

    def _allowed(self, action: np.ndarray, mask: np.ndarray) -> np.ndarray:
        """The algorithms know no masks, so a forbidden action stands for the first allowed one."""
        vector, bounds = action.astype(float).ravel(), self.task.actions
        if len(mask) and not mask[int(vector[0])]:
            vector[0] = mask.argmax()
        return vector.clip(bounds.low, bounds.high) if bounds.numbers else vector

    def _seen(self, states: np.ndarray) -> np.ndarray:
        states = np.array(states, ndmin=2)
        if self.task.states.numbers:
            return self._features(torch.from_numpy(states)).numpy()
        return states.astype(np.int64)

    @contextmanager
    def _own_randomness(self) -> Iterator[None]:
        """The algorithms draw from the global generators, which belong to the user's program."""
        outside = get_bit_generator(), torch.get_rng_state()
        set_bit_generator(self._numpy.bit_generator)
        torch.set_rng_state(self._torch.get_state())
        try:
            yield
        finally:
            self._torch.set_state(torch.get_rng_state())
            set_bit_generator(outside[0])
            torch.set_rng_state(outside[1])

    def _parts(self) -> dict[str, Any]:
        stateful, tensors = self.algorithm._get_torch_save_params()
        return {name: attrgetter(name)(self.algorithm) for name in stateful + tensors}

    @property
    def weights(self) -> np.ndarray:
        """Networks and optimisers as the bytes of a safetensors file: its own format is pickle."""
        tensors: dict[str, torch.Tensor] = {}
        for name, part in self._parts().items():
            if isinstance(part, torch.optim.Optimizer):
                for index, moments in part.state_dict()["state"].items():
                    tensors |= {f"{name}/{index}/{key}": value for key, value in moments.items()}
            else:
                tensors |= {f"{name}/{key}": value for key, value in _state(part).items()}
        unshared = {key: value.detach().cpu().clone() for key, value in tensors.items()}
        return np.frombuffer(safetensors.torch.save(unshared), np.uint8)

    @weights.setter
    def weights(self, content: np.ndarray) -> None:
        tensors = safetensors.torch.load(content.tobytes())
        for name, part in self._parts().items():
            if isinstance(part, torch.optim.Optimizer):
                state = part.state_dict()
                for path, value in tensors.items():
                    if path.startswith(f"{name}/"):
                        _, index, key = path.split("/")
                        state["state"].setdefault(int(index), {})[key] = value
                part.load_state_dict(state)
            else:
                for key, value in _state(part).items():
                    value.copy_(tensors[f"{name}/{key}"])


class _OffPolicy(Baseline):
    _buffered = 0

    def _draw(self, seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        algorithm = self.algorithm
        algorithm._last_obs = seen
        return algorithm._sample_action(algorithm.learning_starts, algorithm.action_noise)

    def _learn(self, data: Transitions[np.ndarray]) -> None:
        algorithm, every = self.algorithm, self.algorithm.train_freq.frequency
        # Usually one step; after loading, all of them.
        for at in range(self._buffered, self.learned):
            step = data.map(itemgetter(at))
            seen, following = self._seen(step.state), self._seen(step.next_state)
            cut = [{"TimeLimit.truncated": step.truncated and not step.terminated}]
            outcome = step.reward, step.terminated or step.truncated, cut
            algorithm.replay_buffer.add(seen, following, self.chosen[at], *outcome)
        self._buffered = self.learned
        algorithm._n_calls = self.learned - 1
        algorithm._on_step()
        if self.learned % every == 0 and self.learned > algorithm.learning_starts:
            updates = every if algorithm.gradient_steps < 0 else algorithm.gradient_steps
            algorithm.train(gradient_steps=updates, batch_size=algorithm.batch_size)


class DQN(_OffPolicy):
    ALGORITHM, ACTIONS = "DQN", (gym.spaces.Discrete,)

    def _draw(self, seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # Set here too, so that it is right at the first step after loading.
        left = self.algorithm._current_progress_remaining
        self.algorithm.exploration_rate = self.algorithm.exploration_schedule(left)
        return super()._draw(seen)


class SAC(_OffPolicy):
    ALGORITHM, ACTIONS = "SAC", (gym.spaces.Box,)

    def _as_drawn(self, action: np.ndarray) -> np.ndarray:
        return self.algorithm.policy.scale_action(action)


class PPO(Baseline):
    ALGORITHM, ACTIONS = "PPO", (gym.spaces.Discrete, gym.spaces.MultiDiscrete, gym.spaces.Box)

    @torch.no_grad()
    def _draw(self, seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        drawn = self.algorithm.policy(self._tensor(seen))[0].cpu().numpy()
        return drawn, drawn

    def _learn(self, data: Transitions[np.ndarray]) -> None:
        if self.learned % self.algorithm.n_steps == 0:
            self._fill_rollout(data)
            self.algorithm.train()

    @torch.no_grad()
    def _fill_rollout(self, data: Transitions[np.ndarray]) -> None:
        """The policy has not changed since the rollout began, so it can be asked all at once."""
        algorithm = self.algorithm
        policy, buffer = algorithm.policy, algorithm.rollout_buffer
        rollout = slice(self.learned - algorithm.n_steps, self.learned)
        steps, actions = data.map(itemgetter(rollout)), self.chosen[rollout]
        seen = self._seen(steps.state)
        shaped = actions.reshape(-1, *algorithm.action_space.shape)
        values, log_chances, _ = policy.evaluate_actions(self._tensor(seen), self._tensor(shaped))
        after = policy.predict_values(self._tensor(self._seen(steps.next_state)))
        cut = np.append(steps.first[1:], steps.truncated[-1]) & ~steps.terminated
        rewards = steps.reward + algorithm.gamma * cut * after.cpu().numpy()[:, 0]
        buffer.reset()
        for row in zip(seen, actions, rewards, steps.first, values, log_chances, strict=True):
            buffer.add(*row)
        buffer.compute_returns_and_advantage(after[-1], steps.terminated[-1:] | cut[-1])

    def _tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.as_tensor(array, device=self.algorithm.device)


BASELINES: dict[str, type[Baseline]] = {"sb3-dqn": DQN, "sb3-ppo": PPO, "sb3-sac": SAC}


def _state(part: Any) -> dict[str, torch.Tensor]:
    return {"": part.data} if isinstance(part, torch.Tensor) else part.state_dict()


def _observation_space(states: Layout) -> gym.Space:
    if states.numbers:
        return gym.spaces.Box(-np.inf, np.inf, (states.features,))
    return gym.spaces.MultiDiscrete(list(states.sizes))


def _action_space(actions: Layout) -> gym.Space | None:
    if actions.mask_width:
        return gym.spaces.Discrete(actions.mask_width)
    if not actions.sizes:
        return gym.spaces.Box(actions.low.astype(np.float32), actions.high.astype(np.float32))
    return None if actions.numbers else gym.spaces.MultiDiscrete(list(actions.sizes))
