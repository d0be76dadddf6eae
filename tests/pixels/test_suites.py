"""MinAtar, MiniGrid and Atari by their ids, from training to the film."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from toys import QUICK

import worldmodel as wm
from worldmodel.cli.main import main
from worldmodel.experiments.environments import opened


def test_atari_follows_the_100k_protocol():
    with opened("ALE/Pong-v5") as env:
        ale = env.unwrapped.ale
        env.reset(seed=0)
        no_ops = ale.getEpisodeFrameNumber()
        picture = env.step(0)[0]
        assert 1 <= no_ops <= 30 and ale.getEpisodeFrameNumber() == no_ops + 4
        assert ale.getFloat("repeat_action_probability") == 0
        assert (picture.shape, picture.dtype, env.cap) == ((84, 84), np.uint8, 27_000)
        assert not env.get_wrapper_attr("terminal_on_life_loss")


def test_atari_memory_is_left_as_it_is():
    with opened("ALE/Pong-v5", {"obs_type": "ram"}) as env:
        assert env.observation_space.shape == (128,)


def test_a_short_atari_run_trains_loads_and_is_filmed(capsys):
    flags = "--steps 50 --effort 0.05 --eval-episodes 0 --episode-cap 25 --out pong"
    assert main(["train", "ALE/Pong-v5", *flags.split()]) == 0
    assert wm.load("pong").agent.act(np.zeros((84, 84), np.uint8)) in range(6)
    assert main(["inspect", "pong", "--episodes", "1", "--horizon", "4"]) == 0
    assert "repeating the last frame" in capsys.readouterr().out
    assert Path("pong/inspect.png").exists()
    with Image.open("pong/inspect.gif") as film:
        assert film.n_frames == 30
        real, imagined = (
            np.array(film.convert("L"))[18:, :252],
            np.array(film.convert("L"))[18:, 258:],
        )
    assert real.std() > 10 and np.array_equal(real, imagined)


@pytest.mark.parametrize(
    ("name", "cap", "bits"), [("MinAtar/Seaquest-v1", 2500, 1), ("MiniGrid-Empty-5x5-v0", None, 8)]
)
def test_grids_run_by_their_ids_as_codes(name, cap, bits):
    run = wm.train(name, steps=50, episode_cap=20, **QUICK)
    assert run.spaces.observations.layout.frame.bits == bits
    assert run.transitions.state[0].dtype == np.uint8
    assert wm.inspect(run, episodes=0, horizon=3, out="film.gif").film.real[0].any()
    with opened(name) as env:
        assert cap in (None, env.cap)


def test_a_film_needs_frames():
    run = wm.train("CartPole-v1", steps=50, **QUICK)
    with pytest.raises(wm.WorldModelError, match="must end in"):
        wm.inspect(run, out="film.gif")
