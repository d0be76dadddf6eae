"""What counts as a frame, how networks read one, and how it is stored."""

import json

import numpy as np
import pytest
import torch
from gymnasium import spaces
from toys import QUICK, Toy

import worldmodel as wm
from worldmodel.core.planes import Planes
from worldmodel.core.spaces import Codec, describe, rebuild

FRAMES = {
    "booleans": (spaces.Box(0, 1, (10, 10, 4), bool), (10, 10, 4), 1),
    "switches": (spaces.MultiBinary((5, 6)), (5, 6, 1), 1),
    "codes in bytes": (spaces.Box(0, 255, (7, 7, 3), np.uint8), (7, 7, 3), 8),
    "signed codes": (spaces.Box(-1, 1, (6, 7), np.int8), (6, 7, 1), 2),
    "categories": (spaces.MultiDiscrete(np.full((5, 5), 5), start=np.ones((5, 5))), (5, 5, 1), 3),
    "a large maze": (spaces.Box(0, 2, (45, 33), np.int64), (45, 33, 1), 2),
    "grey": (spaces.Box(0, 255, (84, 84), np.uint8), (84, 84, 1), 0),
    "colour": (spaces.Box(0, 255, (50, 67, 3), np.uint8), (50, 67, 3), 0),
    "channels first": (spaces.Box(0, 255, (3, 50, 67), np.uint8), (50, 67, 3), 0),
    "floats": (spaces.Box(-1, 1, (32, 32)), (32, 32, 1), 0),
}


@pytest.mark.parametrize("name", FRAMES)
def test_a_frame_is_recognised_and_survives_the_way_through_planes(name):
    space, shape, bits = FRAMES[name]
    space.seed(0)
    codec = Codec(space, "observation")
    frame = codec.layout.frame
    assert (frame.rows, frame.columns, frame.channels, frame.bits) == (*shape, bits)
    samples = [space.sample() for _ in range(4)]
    vectors, planes = np.array([*map(codec.encode, samples)]), Planes(codec.layout, "cpu")
    planes.fit(vectors)
    cells = planes(torch.tensor(vectors))[:, 0]
    assert cells.shape == (4, planes.rows, planes.columns, planes.size)
    assert not bits or set(cells.unique().tolist()) == {0, 1}
    assert planes.values(cells).numpy() == pytest.approx(vectors, abs=1e-6)
    assert np.array_equal(codec.decode(vectors[0]), samples[0])
    assert rebuild(json.loads(json.dumps(describe(space)))) == space


@pytest.mark.parametrize("shape", [(400,), (6, 7), (4, 8), (2, 2, 3), (5, 5, 5, 5)])
def test_other_arrays_are_plain_vectors(shape):
    assert Codec(spaces.Box(-1, 1, shape), "observation").layout.frame is None


def test_a_patch_holds_pixels_that_are_neighbours():
    codec = Codec(spaces.Box(0, 255, (3, 84, 84), np.uint8), "observation")
    picture = np.zeros((3, 84, 84), np.uint8)
    picture[:, 8:12, 40:44] = 255
    cells = Planes(codec.layout, "cpu")(torch.tensor(codec.encode(picture))[None])[0, 0]
    assert cells.any(-1).nonzero().tolist() == [[2, 10]]


@pytest.mark.parametrize("value", [256, -1, 0.5, np.nan])
def test_a_value_that_no_byte_holds_is_an_error(value):
    with pytest.raises(wm.WorldModelError, match="not in"):
        Codec(FRAMES["grey"][0], "observation").encode(np.full((84, 84), value))


def test_replay_keeps_each_frame_once_and_stacks_them_within_an_episode():
    env = Toy(FRAMES["grey"][0])
    run = wm.train(env, "random", steps=30, memory=2, **QUICK)
    for replay in run.trainer.replay, wm.load(run.folder).trainer.replay:
        states, following = replay.data.state, replay.data.next_state
        assert states.frames.nbytes == (30 + len(env.resets)) * 84 * 84
        for at, (_, _, _, after, *_) in enumerate(env.history):
            earlier = [env.history[max(at - back, at - at % 7)][0] for back in range(3)]
            assert np.array_equal(states[at][:-2], np.ravel(earlier))
            assert np.array_equal(following[at][:-2], np.ravel([after, *earlier[:2]]))


def test_the_actions_between_pictures_are_remembered_as_bytes():
    actions = spaces.Tuple([spaces.Box(-3, 7, (1,)), spaces.Discrete(4)])
    trainer = wm.train(
        Toy(FRAMES["grey"][0], actions), "random", steps=7, memory=2, **QUICK
    ).trainer
    data = trainer.replay.data
    coded = np.vstack([[0, 0], [0, 0], ((data.action + np.array([3, 1])) * [25.5, 1]).round()])
    assert np.array_equal(data.state[:, -4:], np.hstack([coded[1:-1], coded[:-2]]))
    imagined = data.state[np.arange(7)], data.action, trainer.history.latest(data.next_state)
    pushed = trainer.history.push(*(torch.tensor(np.array(each)) for each in imagined))
    assert np.array_equal(pushed, data.next_state)


def test_frames_are_exported_and_read_back_whole():
    run = wm.train(Toy(FRAMES["codes in bytes"][0]), "random", steps=20, **QUICK)
    for name in "steps.npz", "steps.csv":
        again = wm.train(Toy(FRAMES["codes in bytes"][0]), "random", steps=1, data=run.export(name))
        assert np.array_equal(again.transitions.next_state[:20], run.transitions.next_state)


def test_a_huge_picture_is_refused_at_once():
    with pytest.raises(wm.WorldModelError, match="frames of 262,144 values at most"):
        wm.train(Toy(spaces.Box(0, 255, (480, 640, 3), np.uint8)), steps=10)
