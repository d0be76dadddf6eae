"""Games as their users meet them."""

import io
import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from search_checks import every_line

import worldmodel as wm
from worldmodel.cli.main import main
from worldmodel.games.network import BoardNetwork
from worldmodel.games.player import Player
from worldmodel.games.rules import Rules
from worldmodel.games.symmetries import find_symmetries

pytest.importorskip("pyspiel")

BRIEF = {"effort": 0.2, "eval_episodes": 0}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    settings = {"steps": 15_000, "simulations": 16, "opponent": "mcts:50", "eval_every": 7000}
    return wm.train("tic-tac-toe", out=tmp_path_factory.mktemp("trained"), **settings)


@pytest.fixture
def command(capfd, monkeypatch):
    def run(line, typed=""):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        return main(shlex.split(line)), *capfd.readouterr()

    return run


def same_weights(*runs):
    return all(map(torch.equal, *(run.agent.network.weights for run in runs)))


def test_tic_tac_toe_is_learned_beyond_losing(trained):
    assert every_line(wm.load(trained.folder).agent).min() == 0
    untrained = Player(BoardNetwork(trained.agent.rules, torch.Generator()), 16)
    assert min(wm.evaluate(untrained, episodes=40, opponent="mcts:300").returns) == 0


def test_the_run_states_its_model_and_its_opponent(trained):
    config = json.loads((trained.folder / "config.json").read_text())
    assert config["settings"]["agent"] == "rules+tree-search"
    assert (config["game"]["rules"], trained.model, trained.steps) == ("tic_tac_toe", None, 15_000)
    assert [len(point.returns) for point in trained.curve] == [6, 6, 6]
    (axes,) = wm.plot(trained).axes
    assert axes.get_title("left") + axes.get_title() == "tic_tac_toe against mcts:50"
    assert list(axes.lines[0].get_ydata()) == [point.mean_return for point in trained.curve]
    with pytest.raises(wm.WorldModelError, match="the given rules are its model"):
        trained.estimate()


def test_a_match_has_both_colours(trained, command):
    status, out, _ = command(f"evaluate {trained.folder} --episodes 19 --opponent random")
    scores = wm.evaluate(trained.agent, "tic_tac_toe", 19, opponent="random").returns
    assert status == 0 and f"score {np.mean(scores):.1%} over 20 games against random" in out
    assert np.mean(scores) > 0.8 and f"moving second: {scores[1::2].count(1)} won" in out


@pytest.mark.parametrize("flag", ["", "--second"])
def test_a_person_who_takes_the_first_free_cell_loses(trained, command, flag):
    typed = "\x1b[2J\n" + "0\n1\n2\n3\n4\n5\n6\n7\n8\n" * 5
    status, out, _ = command(f"play {trained.folder} {flag}", typed)
    assert status == 0 and out.endswith("The agent wins.\n")
    assert "is none of the moves" in out and "\x1b" not in out
    assert (out.index("The agent plays") < out.index("your move")) == bool(flag)
    assert command(f"play {trained.folder} {flag}", "")[1].endswith("You gave up.\n")


def test_an_interrupted_run_ends_as_a_whole_one_does():
    def interrupt(point):
        if point.steps > 1000:
            raise KeyboardInterrupt

    whole = wm.train("tic_tac_toe", steps=2000, **BRIEF)
    with pytest.raises(KeyboardInterrupt):
        wm.train("tic_tac_toe", steps=2000, out="run", callback=interrupt, **BRIEF)
    assert 0 < wm.load("run").steps < 2000
    resumed = wm.resume("run")
    assert same_weights(whole, resumed)
    assert [point.steps for point in resumed.curve] == [point.steps for point in whole.curve]
    with pytest.raises(wm.WorldModelError, match="already has 2,000"):
        wm.resume("run", 5)
    assert wm.resume("run", 2001).steps == 2001


@pytest.mark.parametrize(
    ("game", "parameters"),
    [
        ("connect_four", {}),
        ("go", {"board_size": 3, "komi": 2}),
        ("dots_and_boxes", {}),  # a player may move twice in a row
        ("pig(winscore=6,horizon=20)", {}),  # dice, and no board
    ],
)
def test_other_games_train_load_and_beat_chance(game, parameters):
    run = wm.train(game, steps=300, env_kwargs=parameters, simulations=50, out="run", **BRIEF)
    loaded = wm.load("run")
    assert same_weights(run, loaded) and loaded.steps == 300
    assert wm.evaluate(loaded.agent, episodes=20, opponent="random").mean > 0.6


@pytest.mark.parametrize(
    ("game", "count"),
    [("tic_tac_toe", 8), ("connect_four", 2), ("go(board_size=3)", 8), ("hex(board_size=3)", 1)],
)
def test_symmetries_follow_from_the_rules(game, count):
    assert len(find_symmetries(Rules(game)).moves) == count


RECORDS = "0 3 1 4 2\n4 0 8 1 7 2\n4 1 0 1-0\n"


@pytest.mark.parametrize(
    "text",
    [
        RECORDS,
        "\ufeffClub night\r\nfirst;second\r\n0;3;1;4;2;\r\n;;;;;\r\n4;0;8;1;7;2\r\n4;1;0;1-0;;",
        '# by name\n"x(0,0)",O(1,0),1,4,2,1-0\n4\t0\t8\t1\t7\t2\n4, 1.0, 0,,, 1-0',
    ],
)
def test_recorded_games_are_learned_from_in_any_spelling(text):
    Path("games.txt").write_bytes(text.encode())
    run = wm.train("tic_tac_toe", data="games.txt", steps=0, out="run", **BRIEF)
    listed = [[0, 3, 1, 4, 2], np.array([4, 0, 8, 1, 7, 2]), [4, 1, 0, "1-0"]]
    assert same_weights(wm.load("run"), wm.train("tic_tac_toe", data=listed, steps=0, **BRIEF))
    assert (run.config.game.recorded, wm.resume("run", 10).steps) == (3, 10)


def test_recorded_games_teach_their_moves_and_results():
    run = wm.train("tic_tac_toe", data=["1 4 0 2 8 6"] * 60, steps=0, **BRIEF)
    network, rules = run.agent.network, run.agent.rules
    start = rules.game.new_initial_state()
    logits, values = network(torch.from_numpy(rules.positions([start, start.child(1)])))
    assert logits[0].argmax() in (1, 3, 5, 7) and logits[1].argmax() == 4
    assert values[0] < -0.8 and values[1] > 0.8


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0 3 1 4 2\n0 0 1", "line 2 of games.txt: move 2, '0', is none of the legal moves"),
        ("O 3 1 4 2", "line 1 of games.txt: move 1, 'O'"),
        ("0,,1,4,1-0", "a cell is empty before '1'"),
        ("#N/A,3,1,4,2", "move 1, '#N/A'"),
        ("0 3 1 4", "not over"),
        ("0 3 1 4 2 5", "over before move 6"),
        ("0 3 1 4 2 0-1", "does not end in 0-1"),
        ("# nothing", "holds no game"),
    ],
)
def test_a_faulty_record_is_named(text, cause):
    Path("games.txt").write_text(text)
    with pytest.raises(wm.WorldModelError, match=cause):
        wm.train("tic_tac_toe", data="games.txt", out="run")
    assert not Path("run").exists()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train kuhn_poker", "hidden information"),
        ("train matrix_rps", "do not take turns"),
        ("train catch", "not for two players"),
        ("train pig --env-kwargs players=3", "not for two players"),
        ("train connect4", "did you mean 'connect_four'"),
        ("train go --env-kwargs boardsize=5", "did you mean 'board_size'"),
        ("train go(board_size=50)", "up to 19"),
        ("train connect_four(rows=9000,columns=9000)", "at most"),
        ("train go(5)", "NAME=VALUE"),
        ("train go --opponent gnugo", "unknown opponent"),
        ("train go --simulations 0", "simulations must be"),
        ("train go --gamma 0.5", "gamma does not apply"),
        ("train go --agent dqn", "learned by rules+tree-search"),
        ("train CartPole-v1 --opponent random", "only to a game"),
    ],
)
def test_a_mistake_is_one_line_and_leaves_no_folder(command, line, cause):
    status, out, err = command(line)
    assert (status, out, err.count("\n")) == (2, "", 1) and cause in err
    assert not Path("runs").exists()


def test_a_saved_run_cannot_name_a_file_to_open(trained):
    config = Path(shutil.copytree(trained.folder, "run"), "config.json")
    values = json.loads(config.read_text())
    values["game"]["rules"] = "misere(game=efg_game(filename=notes.txt))"
    config.write_text(json.dumps(values))
    with pytest.raises(wm.WorldModelError, match="read from a file"):
        wm.load("run")


def test_the_agent_refuses_what_is_not_its_game(trained):
    for state in np.zeros((3, 3, 3)), Rules("connect_four").game.new_initial_state():
        with pytest.raises(wm.WorldModelError, match="takes a state of tic_tac_toe"):
            trained.agent.act(state)
    with pytest.raises(wm.WorldModelError, match="plays tic_tac_toe, not connect_four"):
        wm.evaluate(trained.agent, "connect_four")
