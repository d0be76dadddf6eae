"""Draw how the best policy of the 4×3 world changes with its rules."""

from pathlib import Path

import tyro

from worldmodel.mdp import MDP, Grid, solve
from worldmodel.reports.grids import grid_figure

CASES = {
    "step reward -0.04, no slipping": (Grid.parse(slip=0), 1.0),
    "step reward -0.04": (Grid.parse(), 1.0),
    "step reward -0.1": (Grid.parse(step_reward=-0.1), 1.0),
    "step reward -2": (Grid.parse(step_reward=-2), 1.0),
    "step reward +0.01, γ = 0.999": (Grid.parse(step_reward=0.01), 0.999),
}


def main(out: Path = Path("docs/images/gridworld-cases.png")) -> None:
    solved = {
        title: (grid, solve(MDP.from_grid(grid, gamma))) for title, (grid, gamma) in CASES.items()
    }
    grid_figure(solved).savefig(out)


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
