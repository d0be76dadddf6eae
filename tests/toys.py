"""Small environments that watch how they are used, and the agents that apply to them."""

from copy import deepcopy
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium import spaces

import worldmodel as wm
from worldmodel.core.spaces import Spaces
from worldmodel.experiments import agents

QUICK = {"effort": 0.05, "eval_episodes": 0}


class Toy(gym.Env):
    """Random observations from any space, in episodes of 7 steps. Every other one is cut short.

    It keeps each step in `history`, and at step number `fail_at` it returns `failure(outcome)`.
    """

    def __init__(self, observation_space=None, action_space=None, fail_at=None, failure=None):
        self.observation_space = deepcopy(observation_space or spaces.Box(-1, 1, (2,)))
        self.action_space = deepcopy(action_space or spaces.Discrete(3))
        self.fail_at, self.failure = fail_at, failure
        self.history, self.resets, self.closed = [], [], False
        self.age = 0

    def observe(self):
        return self.observation_space.sample()

    def info(self):
        return {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.resets.append(len(self.history))
        self.observation_space.seed(seed)
        self.age, self.is_cut, self.seen = 0, self.np_random.random() < 0.5, self.observe()
        return self.seen, self.info()

    def step(self, action):
        assert self.action_space.contains(action), action
        assert self.age < 7, "stepped after the end"
        self.age += 1
        before, self.seen, over = deepcopy(self.seen), self.observe(), self.age == 7
        reward = float(spaces.flatten(self.action_space, action)[0] + self.np_random.random())
        ending = over and not self.is_cut, over and self.is_cut
        outcome = self.seen, reward, *ending, self.info()
        if len(self.history) + 1 == self.fail_at:
            return self.failure(outcome)
        self.history.append((before, action, reward, deepcopy(self.seen), *ending))
        return outcome

    def close(self):
        self.closed = True


class Masked(Toy):
    """Each observation forbids one action. Both are numbered from elsewhere than 0."""

    def __init__(self, **failures):
        super().__init__(spaces.Discrete(3, start=-1), spaces.Discrete(3, start=5), **failures)

    def info(self):
        return {"action_mask": (np.arange(3) != self.seen + 1).astype(np.int8)}

    def step(self, action):
        assert action - 5 != self.seen + 1, "a forbidden action"
        return super().step(action)


def nested():
    sensors = spaces.Tuple([spaces.Discrete(2, start=1), spaces.Box(0, 1, (1,))])
    seen = {
        "sensors": sensors,
        "switches": spaces.MultiBinary(2),
        "gears": spaces.MultiDiscrete([2, 3], start=[-1, 4]),
        "mission": spaces.Text(8),
    }
    chosen = {"force": spaces.Box(-1, 2, ()), "mode": spaces.Tuple([spaces.Discrete(2, start=3)])}
    return Toy(spaces.Dict(seen), spaces.Dict(chosen))


def uneven_actions():
    low = np.array([[0.1, -3, 100], [-1e-3, 0, 5]])
    high = np.array([[0.3, 7, 101], [1e-3, 1, 5]])
    return Toy(spaces.Box(-np.inf, np.inf, (7,)), spaces.Box(low, high, dtype=np.float64))


def planes():
    codes = spaces.Box(0, 9, (1, 2, 3), np.uint8)
    seen = spaces.Tuple([spaces.Box(0, 1, (2, 2, 3), bool), codes])
    return Toy(seen, spaces.MultiDiscrete([2, 2]))


def agents_for(env):
    """Every agent of ours that can work on `env`. Each curiosity comes with one planner."""
    known = Spaces.of(env)

    def workable(names):
        for name in names:
            try:
                yield agents.resolve(name, known.observations.layout, known.actions.layout).name
            except wm.WorldModelError:
                continue

    pairs = [f"{model}+{planner}" for model in agents.MODELS for planner in agents.PLANNERS]
    curious = [
        f"{model}+q-learning+{curiosity}"
        for model in agents.MODELS
        for curiosity in agents.CURIOSITIES
    ]
    alone = [name for name in agents.MODEL_FREE if not name.startswith("sb3-")]
    return list(dict.fromkeys(workable([*pairs, *curious, *alone])))


def raising(error):
    def fail(outcome):
        raise error

    return fail


def same_transitions(one, other):
    return all(map(np.array_equal, one.transitions, other.transitions))


def actions(run, count=12):
    """What the agent does in one made-up episode."""
    space = deepcopy(run.spaces.observation_space)
    space.seed(0)
    policy = run.trainer.policy
    return [run.spaces.actions.encode(policy.act(space.sample())).tolist() for _ in range(count)]


def learned(run):
    """The bytes of all that the run's checkpoint holds, but for the clock."""
    arrays = run.storage.read().checkpoint
    return {name: array.tobytes() for name, array in arrays.items() if name != "seconds"}


def contents(folder):
    return {file.name: file.read_bytes() for file in Path(folder).iterdir()}
