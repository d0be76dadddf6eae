import runpy
from pathlib import Path

import worldmodel as wm

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"


def test_adverts_beat_their_log_and_do_not_repeat():
    example = runpy.run_path(str(EXAMPLES / "adverts.py"))
    offline, live = example["main"](visitors=300, steps=100)
    logged = offline.transitions.reward.sum() / 300
    assert wm.evaluate(offline.agent, example["Adverts"], 200).mean > 1.5 * logged
    assert live.agent.act({"segment": 1, "last": 3}) != 3
    assert (offline.steps, live.steps) == (0, 100)


def test_lane_keeping_runs(capsys):
    run = runpy.run_path(str(EXAMPLES / "lane_keeping.py"))["main"](steps=100, effort=0.05)
    assert run.model is not None
    assert "100 real steps" in capsys.readouterr().out
