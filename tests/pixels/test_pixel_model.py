"""The pixel model, and agents that use it, on small games whose truth is known."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from toys import QUICK, Masked, Toy, actions, learned

import worldmodel as wm
from worldmodel.core.acceleration import mixed
from worldmodel.core.networks import one_thread
from worldmodel.models.pixel_network import PixelNetwork
from worldmodel.models.pixels import PixelModel

LEFTWARD = 0.7


class Twins(gym.Env):
    """Two dots, far apart, step the same way by one toss of a coin. A step left pays 5."""

    observation_space, action_space = spaces.Box(0, 1, (6, 7, 1), bool), spaces.Discrete(2)

    def look(self):
        frame = np.zeros((6, 7, 1), bool)
        frame[[0, 5], self.column] = True
        return frame

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.column = 3
        return self.look(), {}

    def step(self, action):
        left = self.np_random.random() < LEFTWARD
        self.column += -1 if left else 1
        return self.look(), 5.0 * left, self.column in (0, 6), False, {}


class Catch(gym.Env):
    """Move the paddle under the falling ball. It can always be reached."""

    observation_space, action_space = spaces.Box(0, 1, (5, 5, 2), bool), spaces.Discrete(3)

    def look(self):
        frame = np.zeros((5, 5, 2), bool)
        frame[self.row, self.column, 0] = frame[4, self.paddle, 1] = True
        return frame

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.row, self.column, self.paddle = 0, self.np_random.integers(5), 2
        return self.look(), {}

    def step(self, action):
        self.row, self.paddle = self.row + 1, np.clip(self.paddle + action - 1, 0, 4)
        landed = self.row == 4
        return self.look(), float(landed and self.paddle == self.column), landed, False, {}


class Glide(gym.Env):
    """A picture of a bright square that glides over a striped floor, at a hidden speed."""

    observation_space, action_space = spaces.Box(0, 255, (28, 40), np.uint8), spaces.Discrete(2)

    def look(self):
        picture = np.tile(np.arange(28)[:, None] % 2 * 40, 40).astype(np.uint8)
        picture[self.row : self.row + 4, self.column : self.column + 4] = 220
        return picture

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.row, self.column = self.np_random.integers(24), 18
        self.speed = self.np_random.choice([-2, 2])
        return self.look(), {}

    def step(self, action):
        self.column += self.speed
        return self.look(), 0.0, False, self.column in (0, 36), {}


def fitted(env, steps, rounds, memory):
    trainer = wm.train(env, "random", steps=steps, memory=memory, eval_episodes=0).trainer
    model = PixelModel(trainer.agent.task)
    with one_thread():
        errors = [model.fit(trainer.replay.data) for _ in range(rounds)]
    return model, trainer.replay.data, errors[-1]


def imagine(model, state, count):
    states = torch.tensor(state).expand(count, -1)
    return model.step(states, torch.zeros(count, 1).double(), model.task.generator("test"))


def test_each_sample_is_one_whole_future_with_its_true_chance():
    model, data, _ = fitted(Twins(), 1000, rounds=3, memory=0)
    step = imagine(model, data.state[0], 500)
    frames = step.observation.view(-1, 6, 7)
    left, right = (frames[:, [0, 5], column].all(1).bool() for column in (2, 4))
    assert ((left | right) & (frames.sum((1, 2)) == 2)).all()
    assert left.float().mean() == pytest.approx(LEFTWARD, abs=0.12)
    assert ((step.reward == 5) == left).float().mean() > 0.95
    assert step.terminated.float().mean() < 0.05
    # The toss is noise, and no cause for doubt. A frame unlike any seen is.
    assert step.doubt.mean() < 0.1
    assert imagine(model, np.arange(42, dtype=np.uint8) % 2, 1).doubt > 0.25


def test_a_picture_keeps_what_moves_over_several_steps():
    model, data, error = fitted(Glide(), 300, rounds=3, memory=1)
    state, history = data.state[1], model.task.history
    for _ in range(5):
        state = history.push(state, np.zeros(1), imagine(model, state, 1).observation[0].numpy())
    real, imagined = (history.latest(each) > 130 for each in (data.state[6], state))
    assert (real & imagined).sum() >= 12 and imagined.sum() <= 24
    assert error < 0.5


@pytest.mark.parametrize(("agent", "steps"), [("auto", 400), ("dqn", 1500)])
def test_an_agent_learns_to_catch(agent, steps):
    run = wm.train(Catch(), agent, steps=steps, eval_episodes=0)
    assert wm.evaluate(run.agent, Catch()).mean == 1


def camera_and_gauges():
    seen = {"camera": spaces.Box(0, 255, (28, 30, 3), np.uint8), "speed": spaces.Box(5, 9, (2,))}
    return Toy(spaces.Dict(seen, gear=spaces.Discrete(3, start=1)), spaces.Box(-1, 3, (2,)))


class MaskedGrid(Masked):
    def __init__(self):
        super().__init__()
        self.observation_space = spaces.Box(-1, 1, (5, 5), np.int8)

    def info(self):
        return {"action_mask": (np.arange(3) != self.seen[0, 0] + 1).astype(np.int8)}

    def step(self, action):
        assert action - 5 != self.seen[0, 0] + 1, "a forbidden action"
        return Toy.step(self, action)


@pytest.mark.parametrize(
    ("make", "agent"),
    [
        (camera_and_gauges, "auto"),
        (camera_and_gauges, "sac"),
        (MaskedGrid, "neural+q-learning+self-model"),
        (MaskedGrid, "counts+q-learning"),
        (MaskedGrid, "sb3-dqn"),
    ],
)
def test_a_run_on_frames_loads_whole_resumes_and_dreams_within_its_space(make, agent):
    hidden = {**QUICK, "reward_free": "self-model" in agent}
    first = 50 if "+" in agent or agent == "auto" else 100
    run = wm.train(make(), agent, steps=first, **hidden)
    loaded = wm.load(run.folder)
    assert actions(loaded) == actions(run)
    before = learned(run)
    loaded.storage.lock()
    loaded.save()
    loaded.storage.close()
    assert learned(loaded) == before
    assert wm.resume(run.folder, first + 10, env=make()).steps == first + 10
    if run.model:
        dream = run.model.as_env()
        dream.reset(seed=0)
        assert dream.observation_space.contains(dream.step(dream.action_space.sample())[0])


def test_mpc_acts_on_a_grid_and_a_table_of_imagined_frames_is_refused():
    assert wm.train(MaskedGrid(), "neural+mpc", steps=50, **QUICK).agent.act(np.zeros((5, 5))) >= 5
    with pytest.raises(wm.WorldModelError, match="cannot all be listed"):
        wm.train(MaskedGrid(), "neural+value-iteration", steps=50)


def test_the_network_compiles_to_one_graph_and_runs_in_mixed_precision():
    network = PixelNetwork((6, 7, 4), 3, 2, 5, depth=2, generator=torch.Generator().manual_seed(0))
    inputs = torch.rand(8, 6, 7, 4), torch.rand(8, 3)
    whole = torch.compile(network.__call__, fullgraph=True, backend="eager")
    for exact, quick in zip(network(*inputs), mixed(whole, "cpu")(*inputs), strict=True):
        assert quick.dtype == torch.float32
        torch.testing.assert_close(quick, exact, atol=0.1, rtol=0.05)
