import numpy as np
import pytest

from worldmodel.cli.solve import Solve
from worldmodel.errors import DataError, WorldModelError
from worldmodel.mdp import MDP, Grid, solve
from worldmodel.reports.grids import arrows_text, values_text

START = 8
TEXTBOOK_VALUES = "0.8116 0.8678 0.9178 +1 0.7616 # 0.6603 -1 0.7053 0.6553 0.6114 0.3879"


@pytest.mark.parametrize(
    ("rules", "policies", "value"),
    [
        ({"slip": 0}, ["→→→+1↑#↑-1↑→↑←", "→→→+1↑#↑-1→→↑←"], 0.8),
        ({}, ["→→→+1↑#↑-1↑←←←"], 0.7053),
        ({"step_reward": -0.1}, ["→→→+1↑#↑-1↑→↑←"], 0.3091),
        ({"step_reward": -2}, ["→→→+1↑#→-1→→→↑"], -10.8153),
    ],
)
def test_the_four_by_three_world(rules, policies, value):
    grid = Grid.parse(**rules)
    solution = solve(MDP.from_grid(grid))
    assert "".join(arrows_text(grid, solution.policy).split()) in policies
    assert solution.values[START] == pytest.approx(value, abs=5e-5)


def test_a_paid_walker_never_exits():
    grid = Grid.parse(step_reward=0.01)
    solution = solve(MDP.from_grid(grid, gamma=0.999))
    assert solution.values[grid.free.ravel()] == pytest.approx(10, abs=1e-6)
    assert solution.policy[[2, 6, 11]].tolist() == [3, 3, 2]


@pytest.mark.parametrize(
    "text",
    [
        "...+\n.#.-\nS...",
        "\ufeff. . . 1\r\n. # . \N{MINUS SIGN}1\r\n\r\ns . . .  \r\n",
        ".\t.\t.\t+1.0\n.\t#\t.\t-1.0\nS\t.\t.\t.\n",
        '., ., ., "+1",\n., #, ., -1,\nS, ., ., .,\n,,,,',
        ".;.;.;1\n.;#;.;-1\nS;.;.;.",
    ],
)
def test_a_map_as_people_type_it(tmp_path, text):
    (tmp_path / "map.txt").write_bytes(text.encode())
    values = solve(MDP.from_file(tmp_path / "map.txt")).values
    assert values_text(Grid.parse(), values).split() == TEXTBOOK_VALUES.split()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (". . 1\n. .", "line 2 of the map has 2 cells"),
        (". . 1\n. x .", "line 2 of the map has the cell 'x'"),
        ("S . 0,5", "line 1"),
        ("S..+1", "with spaces between"),
        ("S . nan", "'nan'"),
        ("# 1", "no free cell"),
        ("\n", "empty"),
    ],
)
def test_a_bad_map_is_named(text, message):
    with pytest.raises(DataError, match=message):
        Grid.parse(text)


def test_the_command_prints_draws_and_saves(tmp_path, capsys):
    Solve(picture=tmp_path / "a" / "grid.png", out=tmp_path / "grid.npz").run()
    assert TEXTBOOK_VALUES in " ".join(capsys.readouterr().out.split())
    assert (tmp_path / "a" / "grid.png").read_bytes().startswith(b"\x89PNG")
    assert np.load(tmp_path / "grid.npz")["values"][START] == pytest.approx(0.7053, abs=5e-5)


def test_the_command_solves_an_environment(capsys):
    Solve("Taxi-v4").run()
    assert "value at the start: 6.3275" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (Solve("missing.txt"), "there is no file"),
        (Solve("Taxy-v4"), "Taxy"),
        (Solve("Taxi-v4", slip=0.1), "only for a grid"),
        (Solve(slip=2), "slip must be"),
        (Solve(step_reward=0.01), "unbounded"),
    ],
)
def test_the_command_names_a_mistake(command, message):
    with pytest.raises(WorldModelError, match=message):
        command.run()
