"""Tables as people save them."""

from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces

from worldmodel.core.transitions import columns
from worldmodel.data import csv_files
from worldmodel.errors import DataError
from worldmodel.experiments.logged import read_data

CLEAN = """\
observation.0,observation.1,action,reward,next_observation.0,next_observation.1,terminated
0.5,-1.25,0,1.5,0.75,2,0
0.75,2,1,-2,1,3,1
0.25,0,1,0,0.5,1,0
"""


def read(source, roles=None, observation_space=None, action_space=None):
    if isinstance(source, str):
        Path("log.csv").write_bytes(source.encode())
        source = "log.csv"
    known, records = read_data(source, roles, observation_space, action_space)
    return known, columns(records)


def assert_clean(data):
    assert data.state.tolist() == [[0.5, -1.25], [0.75, 2], [0.25, 0]]
    assert data.next_state.tolist() == [[0.75, 2], [1, 3], [0.5, 1]]
    assert (data.action.ravel().tolist(), data.reward.tolist()) == ([0, 1, 1], [1.5, -2, 0])
    assert (data.terminated.tolist(), data.first.tolist()) == ([0, 1, 0], [1, 0, 1])


HEADER, BODY = CLEAN.split("\n", 1)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", ",,\n") + ",,,,,,,,\n\n",
        CLEAN.replace("-", "\N{MINUS SIGN}"),
        CLEAN.replace(",0\n", ",FALSE\n").replace(",1\n", ",True\n"),
        f"My robot, week 3, day 2\n\n{CLEAN}",
        f"sep=;\n{HEADER.replace(',', ';')}\n" + BODY.replace(",", ";").replace(".", ","),
        f"{HEADER.title().replace('_', ' ')}\n{BODY}",
        f"obs_0,obs_1,actions,rewards,next_obs_0,next_obs_1,terminals\n{BODY}",
        "".join(f"{at - 1 if at else ''},{line}\n" for at, line in enumerate(CLEAN.splitlines())),
        CLEAN.replace("3,1\n", f"3,1\n{HEADER}\n"),
    ],
)
def test_a_table_as_people_save_it(text):
    known, data = read(text)
    assert_clean(data)
    assert (known.observation_space.shape, known.action_space) == ((2,), spaces.Discrete(2))


@pytest.mark.parametrize(
    "cells", ["1,250;0.5", "1.250;0,5", "1 250;0,5", "1'250.0;.5", "1250;5,0E-1"]
)
def test_thousands_are_read_where_the_table_shows_its_notation(cells):
    data = read(f"reward;state;action;terminated\n{cells};0;1\n")[1]
    assert (data.reward.item(), data.state.item()) == (1250, 0.5)


def test_columns_with_names_of_their_own(caplog):
    text = "x,v,move,pay,next_x,next_v,done,note\n" + BODY.replace("\n", ",fine\n")
    roles = {"observation": ["x", "v"], "action": "move", "reward": "pay", "terminated": "done"}
    assert_clean(read(text, roles, spaces.Box(-9, 9, (2,)))[1])
    assert caplog.messages[0] == "these columns are left out: note"
    known, data = read(text, roles | {"numbers": "v"})
    assert set(known.observation_space) == {"x", "v"}
    assert known.observations.decode(data.state[0]) == {"x": 0.5, "v": -1.25}


def test_interleaved_episodes_with_no_next_observation(caplog):
    text = "episode,state,action,reward,terminated\na,0,0,1,0\nb,3,1,2,0\na,1,1,3,1\nb,2,0,4,0\n"
    data = read(text)[1]
    assert data.reward.tolist() == [1, 3, 2]
    assert np.hstack([data.state, data.next_state]).tolist() == [[0, 1], [1, 1], [3, 2]]
    assert data.first.tolist() == [True, False, True]
    assert "1 rows have no next observation" in caplog.text


def test_rows_of_dicts_and_tuples():
    seen = [{"at": (0, [0.5]), "on": True}, {"at": (1, [0.25]), "on": False}]
    steps = zip(seen, (0, 1), (1.0, 2.0), seen[::-1], strict=True)
    arrays = dict(
        zip(["obs", "action", "reward", "next_obs"], zip(*steps, strict=True), strict=True)
    )
    known, data = read(arrays)
    at = spaces.Tuple([spaces.Discrete(2), spaces.Box(-np.inf, np.inf, (1,), np.float64)])
    assert known.observation_space == spaces.Dict(at=at, on=spaces.Discrete(2))
    assert data.state.tolist() == [[0.5, 0, 1], [0.25, 1, 0]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "needs a header"),
        (HEADER, "no transition"),
        (BODY, "needs a header"),
        (CLEAN.replace("reward", "pay"), "no column is called reward.*among pay"),
        (CLEAN.replace("terminated", "done"), "ending from a time limit"),
        (CLEAN.replace("terminated", "termnated"), "meant to be terminated"),
        (CLEAN.replace("terminated", "reward"), "two columns called 'reward'"),
        (CLEAN.replace("terminated", "rewards"), "both 'reward' and 'rewards'"),
        (CLEAN.replace("-2", ""), "line 3 of log.csv: reward is '', not a number"),
        (CLEAN.replace("-2", "nan"), "line 3 of log.csv: reward is nan"),
        (CLEAN.replace("-1.25", "inf"), r"line 2 of log.csv: observation\.1 is inf"),
        (CLEAN.replace("-2", '"1,23"'), "line 3 .* ambiguous"),
        ("state;action;reward\n0;0;1,234\n1;1;2\n", "line 2 .* ambiguous"),
        (CLEAN.replace(",1,-2", ",left,-2"), "give each category a number"),
        (CLEAN.replace(",1,-2", ",10,-2"), "amounts or categories"),
        (CLEAN.replace("3,1\n", "3,2\n"), "line 3 of log.csv: terminated is 2, not 0 or 1"),
        (CLEAN.replace("3,1\n", "3\n"), "line 3 has 6 cells"),
        (CLEAN.replace("next_observation.1", "note"), "next_observation has the columns"),
    ],
)
def test_a_fault_is_named(text, cause):
    with pytest.raises(DataError, match=cause):
        read(text)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"observation": [0, 1, 2]}, "one row for each step"),
        ({"observation": [[0], [1, 2]]}, "not all of one shape"),
        ({"observation": [0, 7]}, r"row 1: observation is 7, which is not in Discrete\(3\)"),
        ({"action": [0, 0.5]}, "row 1: action is 0.5"),
        ({"action_mask": [[1, 1], [1, 0]]}, "row 1: action_mask forbids"),
        ({"action_mask": [[1], [1]]}, "each of 2 Discrete actions"),
    ],
)
def test_arrays_that_do_not_fit_their_spaces(change, cause):
    arrays = {"observation": [0, 1], "action": [0, 1], "reward": [0, 0], "next_obs": [1, 2]}
    with pytest.raises(DataError, match=cause):
        read(arrays | change, None, spaces.Discrete(3), spaces.Discrete(2))


def test_a_file_in_another_encoding_or_over_the_limit_is_refused(monkeypatch):
    Path("wide.csv").write_text(CLEAN, "utf-16")
    with pytest.raises(DataError, match="not UTF-8"):
        read(Path("wide.csv"))
    monkeypatch.setattr(csv_files, "MOST_BYTES", 50)
    with pytest.raises(DataError, match="is over"):
        read(CLEAN)
