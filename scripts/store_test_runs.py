"""Write the small runs with which the tests check that today's format stays readable.

Once a format is released its runs are never written again: a change needs a new format number.
"""

import json
import shutil
from pathlib import Path

import numpy as np

import worldmodel as wm
from worldmodel.experiments.config import FORMAT
from worldmodel.experiments.folders import LOCK

HOME = Path(__file__).parents[1] / "tests" / "runs" / "stored" / f"format-{FORMAT}"
RUNS = {
    "counts": ("FrozenLake-v1", "counts+value-iteration", 200),
    "neural": ("CartPole-v1", "neural+q-learning", 50),
}


def main() -> None:
    shutil.rmtree(HOME, ignore_errors=True)
    for name, (env, agent, steps) in RUNS.items():
        run = wm.train(
            env, agent, steps=steps, effort=0.2, eval_episodes=1, device="cpu", out=HOME / name
        )
        states = np.unique(run.transitions.state, axis=0)[:20]
        seen = [np.asarray(run.spaces.observations.decode(state)).tolist() for state in states]
        expected = {"steps": steps, "observations": seen, "actions": [*map(run.agent.act, seen)]}
        (run.folder / "expected.json").write_text(json.dumps(expected) + "\n")
        (run.folder / LOCK).unlink(missing_ok=True)
        print(run)


if __name__ == "__main__":
    main()
