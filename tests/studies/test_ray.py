import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import worldmodel as wm

pytest.importorskip("ray", minversion="2.61")


def test_a_cluster_that_loses_a_worker_gives_the_same_runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ray")  # short, since it holds sockets
    script = Path(__file__).with_name("two_node_study.py")
    subprocess.run([sys.executable, script, folder], check=True, cwd=folder, timeout=600)

    assert (folder / "killed").exists()
    assert len(list(folder.glob("node-*"))) == 2
    away, home = wm.Study(folder / "away"), wm.Study(folder / "home")
    assert len(away.runs) == 4 and not away.failures
    for there, here in zip(away.runs, home.runs, strict=True):
        np.testing.assert_array_equal([there.steps, there.returns], [here.steps, here.returns])
        np.testing.assert_equal(wm.load(there.source).transitions, wm.load(here.source).transitions)
