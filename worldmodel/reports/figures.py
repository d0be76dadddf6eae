"""The look that pictures share, and saving them."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from os import PathLike
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from worldmodel.errors import SettingsError

COLOURS = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"
"""Okabe and Ito's palette for the colour-blind, without its yellow."""
GREY = "#555555"
SUFFIXES = ".png", ".svg", ".pdf"


class Picture(Figure):
    def _repr_png_(self) -> bytes:
        """A notebook shows a plain `Figure` only after pyplot has been used."""
        self.savefig(content := BytesIO(), format="png")
        return content.getvalue()


def new_figure(width: float, height: float) -> Picture:
    """Made without pyplot, so it needs no display and is freed when dropped."""
    return Picture(figsize=(width, height), dpi=110, layout="constrained")


def tidy(axes: Axes, title: str, xlabel: str, ylabel: str) -> None:
    axes.set_title(title, fontsize=11)
    axes.set(xlabel=xlabel, ylabel=ylabel, axisbelow=True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=9)
    axes.grid(color="#e8e8e8", linewidth=0.6)


def picture_path(out: str | PathLike[str]) -> Path:
    path = Path(out).expanduser()
    if path.suffix.lower() not in SUFFIXES:
        raise SettingsError(f"{path} must end in {', '.join(SUFFIXES[:-1])} or {SUFFIXES[-1]}")
    return path


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise SettingsError(f"cannot write {path}: {error.strerror or error}") from error


def save(figure: Figure, path: Path) -> None:
    # Publishers refuse the Type 3 fonts that matplotlib embeds by default.
    with writing(path), matplotlib.rc_context({"pdf.fonttype": 42}):
        figure.savefig(path, dpi=200)
