"""`worldmodel inspect`."""

from dataclasses import dataclass
from pathlib import Path

from tyro.conf import Positional

import worldmodel as wm
from worldmodel.reports.text import printable


@dataclass(frozen=True)
class Inspect:
    """Show in pictures how far a run's model can be trusted."""

    folder: Positional[Path]
    """The run's folder."""
    env: str | None = None
    """The environment, if the run was not started from a plain id."""
    episodes: int = 5
    """Fresh real episodes to try the model on. With 0, the run's last steps serve instead."""
    horizon: int = 30
    """How many steps to imagine ahead."""
    out: Path | None = None
    """A .png, .svg or .pdf file, or a .gif of real and imagined frames. Without it, inspect.png
    in the run's folder, and inspect.gif if there are frames."""

    def run(self) -> None:
        out = self.out or self.folder / "inspect.png"
        found = wm.inspect(
            self.folder, self.env, episodes=self.episodes, horizon=self.horizon, out=out
        )
        lines = [*str(found).split("\n"), f"saved {out}"]
        if found.film and not self.out:
            found.save(out.with_suffix(".gif"))
            lines.append(f"saved {out.with_suffix('.gif')}")
        print(*map(printable, lines), sep="\n")
