import csv
import subprocess
import sys

import numpy as np
import pytest
from matplotlib.collections import LineCollection, PolyCollection

import worldmodel as wm
from worldmodel.cli.main import main
from worldmodel.experiments.curves import Point, to_csv
from worldmodel.experiments.manifest import FINISHED, Entry, Manifest


def study_of(folder, agents, envs=("Task",), target=100):
    """`agents` maps a label to its CPU seconds a step, and for each seed, returns by step."""
    entries = []
    for env in envs:
        for agent, (cost, seeds) in agents.items():
            for seed, returns in enumerate(seeds):
                (run := folder / str(len(entries))).mkdir(parents=True)
                curve = [Point(at, (value,), at * cost) for at, value in returns.items()]
                (run / "curve.csv").write_text(to_csv(curve))
                (run / FINISHED).touch()
                entries.append(Entry(env, agent, seed, run.name, target))
    Manifest(list(agents)[-1], entries).write(folder)
    return wm.Study(folder)


def solved_at(steps):
    return {50: 0, steps: 100, 2 * steps: 100}


def line(axes, label):
    [found] = [each for each in axes.lines if each.get_label() == label]
    return found.get_xydata().tolist()


def legend(figure):
    return [text.get_text() for text in figure.legends[0].texts]


def test_the_table_has_the_ratio_and_the_cost_at_which_the_model_pays(tmp_path):
    ours = [solved_at(steps) for steps in (100, 150, 200, 250, 300)]
    theirs = [solved_at(steps) for steps in (1000, 1500, 2000, 2500, 3000)]
    study = study_of(tmp_path, {"ours": (0.1, ours), "theirs": (0.001, theirs)})
    row = study.table.rows[0]
    assert (row.steps_to_solve, row.ratio, row.verdict) == (200, 10, "fewer steps")
    assert 1000 / 300 <= row.ratio_low < 10 < row.ratio_high <= 3000 / 100
    assert row.break_even_seconds == pytest.approx((20 - 2) / (2000 - 200))
    assert "100 [100, 100]" in str(study) and "> 10 ms" in str(study)


def test_a_seed_counts_as_solved_only_from_where_it_stays_so(tmp_path):
    dipped, lost = {100: 100, 200: 0, 300: 100, 400: 100}, {100: 100, 200: 0}
    [row] = study_of(tmp_path, {"a": (1, [solved_at(100), dipped, lost])}).table.rows
    assert (row.solved, row.seeds, row.steps_to_solve) == (2, 3, 300)


def test_an_unsolved_baseline_gives_a_bound_and_not_a_number(tmp_path):
    theirs = [solved_at(400), *[{50: 0, 5000: 10}] * 4]
    study = study_of(tmp_path, {"ours": (1, [solved_at(100)] * 5), "theirs": (1, theirs)})
    assert all(cell in str(study) for cell in ("1/5", "> 5,000", "> 50× [4, ∞]", "anything"))


@pytest.mark.parametrize("seeds, verdict", [(3, "too few seeds"), (6, "these seeds cannot tell")])
def test_it_says_when_it_cannot_tell(seeds, verdict, tmp_path):
    ours, theirs = ([solved_at(first + 100 * n) for n in range(seeds)] for first in (100, 150))
    assert verdict in str(study_of(tmp_path, {"ours": (1, ours), "theirs": (1, theirs)}))


def test_runs_of_different_steps_and_lengths_give_one_band_with_nothing_made_up(tmp_path):
    seeds = [{100: 0, 300: 20}, {200: 30, 400: 50, 2000: 70}]
    [axes] = wm.plot(study_of(tmp_path, {"a": (1, seeds)})).axes
    assert line(axes, "a") == [[200, 20], [300, 30]]
    [band] = [drawn for drawn in axes.collections if isinstance(drawn, PolyCollection)]
    assert set(band.get_paths()[0].vertices[:, 0]) == {200, 300}
    [tails] = [drawn for drawn in axes.collections if isinstance(drawn, LineCollection)]
    assert [tail.tolist() for tail in tails.get_segments()] == [[[300, 40], [400, 50], [2000, 70]]]
    assert axes.get_xscale() == "log"


def test_seeds_that_all_score_the_same_give_a_band_of_no_width(tmp_path):
    [axes] = wm.plot(study_of(tmp_path, {"a": (2, [{100: 500, 200: 500}] * 5)}), x="seconds").axes
    assert set(map(tuple, axes.collections[0].get_paths()[0].vertices)) == {(200, 500), (400, 500)}


def test_several_environments_get_a_panel_each_and_an_aggregate(tmp_path):
    study = study_of(tmp_path, {"a": (1, [solved_at(100), {50: 0, 300: 0}])}, envs=["A", "B"])
    panels = wm.plot(study).axes
    assert [axes.get_title() for axes in panels] == ["A", "B", "all environments"]
    assert line(panels[2], "a") == [[50, 0], [100, 0.5], [300, 0.5]]


def test_labels_stay_text(tmp_path):
    label = "=1+$\\oops$|\x1b[2J"
    study = study_of(tmp_path, {label: (1, [solved_at(100)]), "_b": (1, [solved_at(100)])})
    assert "\x1b" not in str(study) and r"\|" in study.table.to_markdown()
    assert list(csv.reader(study.table.to_csv().splitlines()))[1][1].startswith("'=")
    assert "_b (1 seed)" in legend(wm.plot(study, tmp_path / "plot.svg"))


def test_tables_and_plots_need_no_torch(tmp_path):
    study_of(tmp_path, {"a": (1, [solved_at(100)])})
    code = "import sys, worldmodel as wm; print(wm.Study('.')); wm.plot('.', 'plot.pdf')"
    subprocess.run(
        [sys.executable, "-c", f"{code}; assert 'torch' not in sys.modules"],
        cwd=tmp_path,
        check=True,
    )
    assert (tmp_path / "plot.pdf").read_bytes().startswith(b"%PDF")


MONITOR = '#{"t_start": 5.0, "env_id": "CartPole-v1"}\r\nr,l,t\r\n10.0,10,0.1\r\n30.0,30,0.4\r\n'


def write(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(text.encode())


@pytest.mark.parametrize(
    "text",
    [
        MONITOR,
        MONITOR.replace("\r\n", "\r\r\n"),
        "\ufeff" + MONITOR + ",,\n",
        '"#{""t_start"": 5.0"," ""env_id"": ""CartPole-v1""}",\n' + MONITOR.split("\n", 1)[1],
    ],
)
def test_a_monitors_steps_are_the_running_sum_of_its_lengths(text, tmp_path):
    for seed in "one", "two/deeper":
        write(tmp_path / "ppo" / seed / "monitor.csv", text)
    figure = wm.plot(tmp_path / "ppo")
    [axes] = figure.axes
    assert line(axes, "ppo") == [[10, 10], [40, 30]]
    assert (axes.get_title(), axes.get_ylabel()) == ("CartPole-v1", "training return")
    assert legend(figure)[:2] == ["ppo (training returns, 2 seeds)", "target"]


def test_the_monitors_of_a_vector_of_environments_are_one_seed(tmp_path):
    write(tmp_path / "0.monitor.csv", MONITOR)
    write(tmp_path / "1.monitor.csv", '#{"t_start": 5.1}\nr,l,t\n20,20,0.1\n')
    assert line(wm.plot({"v": tmp_path}).axes[0], "v") == [[10, 10], [30, 20], [60, 30]]


def test_the_episodes_of_an_evaluation_are_not_seeds(tmp_path):
    write(tmp_path / "dqn/monitor.csv", MONITOR)
    write(tmp_path / "ppo/monitor.csv", MONITOR)
    np.savez(tmp_path / "dqn/evaluations.npz", timesteps=[20, 40], results=[[1, 2, 6], [4, 4, 7]])
    figure = wm.plot([tmp_path / "dqn", tmp_path / "ppo"])
    assert line(figure.axes[0], "dqn") == [[20, 3], [40, 5]]
    assert legend(figure)[:2] == ["dqn (1 seed)", "ppo (training returns, 1 seed)"]
    assert line(wm.plot(tmp_path / "dqn", returns="training").axes[0], "dqn")[0] == [10, 10]


def test_a_folder_of_runs_is_one_line(tmp_path):
    for seed in 0, 1:
        wm.train("FrozenLake-v1", "random", steps=60, seed=seed, out=tmp_path / "mine" / str(seed))
    assert legend(wm.plot(tmp_path / "mine"))[0] == "mine (2 seeds)"


@pytest.mark.parametrize(
    "name, text, out, message",
    [
        ("monitor.csv", MONITOR + "nan,3,1\n", "a.png", "line 5"),
        ("monitor.csv", MONITOR + "1,5,3,1,2\n", "a.png", "line 5"),
        ("monitor.csv", "a,b\n1,2\n", "a.png", "no line r,l,t"),
        ("monitor.csv", "r,l,t\n", "a.png", "holds no returns"),
        ("evaluations.npz", "text", "a.png", "evaluations.npz"),
        ("study.json", "[1]", "a.png", "study.json is damaged"),
        ("monitor.csv", MONITOR, "monitor.csv", "must end in .png, .svg or .pdf"),
    ],
)
def test_what_cannot_be_plotted_is_named(name, text, out, message, tmp_path, capsys):
    write(tmp_path / name, text)
    assert main(["plot", str(tmp_path), "--out", str(tmp_path / out)]) == 2
    assert message in capsys.readouterr().err
