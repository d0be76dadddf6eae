import gymnasium as gym
import numpy as np
import pytest
import torch

import worldmodel as wm
from worldmodel.cli.main import main


class Drift(gym.Env):
    """A point that each action pushes by -1 or 1, with noise of deviation 1."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (1,), np.float64)
    action_space = gym.spaces.Discrete(2)
    steps = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = np.zeros(1)
        return self.place, {}

    def step(self, action):
        self.steps += 1
        self.place = self.place + 2 * action - 1 + self.np_random.normal()
        return self.place, 1.0, False, False, {}


class Coin:
    def __init__(self, task, model):
        self.rng = task.rng("coin")

    def plan(self, data):
        pass

    def act(self, state, mask, explore):
        return self.rng.integers(2, size=1).astype(float)


def drift_run(folder, noise=1.0, reward=1.0, fitted=None):
    class Known:
        def __init__(self, task):
            pass

        def fit(self, data):
            (fitted if fitted is not None else []).append(len(data.reward))
            return 0.0

        def step(self, states, actions, generator):
            shocks = noise * torch.randn(states.shape, generator=generator)
            ones = torch.ones(len(states))
            return wm.Prediction(states + 2 * actions - 1 + shocks, reward * ones, ones < 0)

    settings = {"steps": 200, "episode_cap": 40, "memory": 0, "effort": 0.01, "eval_episodes": 1}
    return wm.train(Drift, (Known, Coin), out=folder, **settings)


@pytest.mark.parametrize("noise, least, most", [(1, 0.84, 0.95), (0.2, 0, 0.4), (4, 0.97, 1)])
def test_calibration_tells_a_right_model_from_one_too_sure_or_unsure(noise, least, most, tmp_path):
    found = wm.inspect(drift_run(tmp_path, noise), Drift)
    assert least <= found.forecasts.coverage(1, np.array([0.9]))[0] <= most


def test_fresh_episodes_are_counted_and_show_a_model_that_flatters(tmp_path):
    run, env = drift_run(tmp_path, reward=2.0), Drift()
    found = wm.inspect(run, env, episodes=4, horizon=10)
    assert found.real_steps == env.steps == 160 and run.steps == 200
    assert found.real_returns == (40,) * 4 and set(found.imagined_returns) == {80}
    model, still = found.forecasts.errors()
    assert len(model) == 10 and model[0] < model[-1] / 2 and (model < still).all()


def test_with_no_environment_a_new_model_never_sees_the_steps_it_is_tried_on(tmp_path):
    run = drift_run(tmp_path, fitted=(sizes := []))
    sizes.clear()
    found = wm.inspect(run)
    assert found.real_steps == 0 and max(sizes) == 160
    assert set(found.forecasts.real[:, 0, 0, 0]) == set(run.transitions.state[160:, 0])


def test_the_command_draws_a_neural_model_with_memory(tmp_path, capsys):
    wm.train("CartPole-v1", steps=50, effort=0.02, memory=1, eval_episodes=0, out=tmp_path)
    assert main(["inspect", str(tmp_path), "--episodes", "2"]) == 0
    printed = capsys.readouterr().out
    assert "2 fresh episodes, which cost" in printed and "nan" not in printed
    assert (tmp_path / "inspect.png").read_bytes().startswith(b"\x89PNG")


def test_a_model_free_run_has_nothing_to_inspect(tmp_path):
    with pytest.raises(wm.WorldModelError, match="no model"):
        wm.inspect(wm.train("FrozenLake-v1", "random", steps=10, out=tmp_path))


def test_a_video_has_a_frame_for_each_step(tmp_path, monkeypatch):
    ffmpeg = pytest.importorskip("imageio_ffmpeg")
    pytest.importorskip("pygame")
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setenv("SDL_AUDIODRIVER", "dummy")
    run = wm.train("CartPole-v1", "random", steps=10, episode_cap=6, out=tmp_path / "run")
    video = tmp_path / "episode.mp4"
    assert main(["evaluate", str(run.folder), "--episodes", "1", "--video", str(video)]) == 0
    assert ffmpeg.count_frames_and_secs(video)[0] == 1 + 6
    with pytest.raises(wm.WorldModelError, match="gives no pictures"):
        wm.record(run, tmp_path / "episode.gif", gym.make("CartPole-v1"))
