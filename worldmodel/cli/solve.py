"""`worldmodel solve`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from tyro.conf import Positional, arg

from worldmodel.errors import DataError, SettingsError

if TYPE_CHECKING:
    from worldmodel.mdp import MDP, Grid, Solution

ENV_GAMMA = 0.99
PRINTED_SIDE = 40  # cells of a map
PRINTED_STATES = 20


@dataclass(frozen=True)
class Solve:
    """Find the optimal policy of a known finite MDP, with a bound on the error of its values."""

    source: Annotated[Positional[str], arg(metavar="SOURCE")] = "worldmodel/GridWorld-v0"
    """A grid map in a text file, an .npz file, or the id of an environment that has a table P."""
    gamma: float | None = None
    """The discount. By default 1 for a grid, an .npz file's own, and 0.99 for an environment."""
    method: str = "auto"
    """auto, value-iteration, policy-iteration, modified-policy-iteration, brute-force or
    brute-force-sampled."""
    tol: float = 1e-6
    """The largest error allowed in any value."""
    horizon: int | None = None
    """Count only this many steps."""
    slip: float | None = None
    """For a grid: the chance that a move goes sideways. By default 0.2."""
    step_reward: float | None = None
    """For a grid: what every move pays. By default -0.04."""
    picture: Path | None = None
    """For a grid: draw the arrows and values in this .png, .svg or .pdf file."""
    out: Path | None = None
    """Save the values, policy, q and error_bound in this .npz file."""

    def run(self) -> None:
        from worldmodel.mdp import solve

        self._check_outputs()
        mdp, grid = self._load()
        solution = solve(mdp, self.method, tol=self.tol, horizon=self.horizon)
        try:
            self._save(solution, grid)
        except OSError as error:
            raise SettingsError(f"cannot save the result: {error}") from error
        print(_summary(solution))
        print(_listing(solution) if grid is None else _maps(grid, solution))

    def _check_outputs(self) -> None:
        if self.picture:
            from worldmodel.reports.figures import picture_path  # text needs no matplotlib

            picture_path(self.picture)
        if self.out and self.out.suffix != ".npz":
            raise SettingsError(f"{self.out} must end in .npz")
        for path in self.picture, self.out:
            if path and path.resolve() == Path(self.source).resolve():
                raise SettingsError(f"{path} is the source: save the result under another name")

    def _load(self) -> "tuple[MDP, Grid | None]":
        from worldmodel.mdp import MDP, Grid

        rules = {"slip": self.slip, "step_reward": self.step_reward}
        rules = {name: value for name, value in rules.items() if value is not None}
        problem = self._read_source()
        if isinstance(problem, Grid):
            grid = replace(problem, **rules)  # type: ignore[arg-type]
            return MDP.from_grid(grid, 1.0 if self.gamma is None else self.gamma), grid
        if rules or self.picture:
            raise SettingsError("--slip, --step-reward and --picture are only for a grid")
        return problem, None

    def _read_source(self) -> "MDP | Grid":
        from worldmodel.envs.gridworld import GridWorld
        from worldmodel.experiments.environments import opened
        from worldmodel.mdp import MDP, Grid

        path = Path(self.source)
        if path.suffix.lower() == ".npz":
            return MDP.from_file(path, self.gamma)
        if path.exists() and not path.is_dir():
            return Grid.read(path)
        if path.suffix and ":" not in self.source:
            raise DataError(f"there is no file {path}")
        with opened(self.source) as env:
            if isinstance(env.unwrapped, GridWorld):
                return env.unwrapped.grid
            return MDP.from_env(env, ENV_GAMMA if self.gamma is None else self.gamma)

    def _save(self, solution: "Solution", grid: "Grid | None") -> None:
        import numpy as np

        if self.picture and grid:
            from worldmodel.reports.figures import picture_path, save
            from worldmodel.reports.grids import grid_figure

            rules = f"step reward {grid.step_reward:g}, slip {grid.slip:g}"
            figure = grid_figure({f"{rules}, γ = {solution.mdp.gamma}": (grid, solution)})
            save(figure, picture_path(self.picture))
        if self.out:
            self.out.parent.mkdir(parents=True, exist_ok=True)
            names = ["values", "policy", "q", "error_bound"] + ["schedule"] * bool(self.horizon)
            np.savez(self.out, **{name: getattr(solution, name) for name in names})


def _summary(solution: "Solution") -> str:
    mdp = solution.mdp
    lines = [
        f"{mdp.states:,} states, {mdp.actions:,} actions, gamma {mdp.gamma}",
        f"every value is within {solution.error_bound:.1e} of the optimum",
    ]
    if mdp.start is not None:
        likely = mdp.start > 0
        lines.append(f"value at the start: {mdp.start[likely] @ solution.values[likely]:z.4f}")
    return "\n".join(lines) + "\n"


def _maps(grid: "Grid", solution: "Solution") -> str:
    from worldmodel.reports.grids import arrows_text, values_text

    if max(grid.walls.shape) > PRINTED_SIDE:
        return "the map is too large to print: --picture draws it, and --out saves it"
    return f"{arrows_text(grid, solution.policy)}\n\n{values_text(grid, solution.values)}"


def _listing(solution: "Solution") -> str:
    lines = [f"{'state':>6} {'action':>6} {'value':>14}"]
    for state, value in enumerate(solution.values[:PRINTED_STATES]):
        lines.append(f"{state:6} {solution.policy[state]:6} {value:z14.4f}")
    if (more := solution.mdp.states - PRINTED_STATES) > 0:
        lines.append(f"and {more:,} more: --out saves them all")
    return "\n".join(lines)
