"""Real and imagined frames side by side."""

from dataclasses import dataclass
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw

from worldmodel.core.layout import Frame
from worldmodel.reports.figures import writing
from worldmodel.reports.forecasts import Forecasts

STRETCHES = 6
SIDE = 250
"""About how many pixels across each half is shown."""
CAPTION, GAP = 18, 6
MILLISECONDS, PAUSE = 120, 600


@dataclass(frozen=True)
class Film:
    """Stretches of play, each (steps, rows, columns, 3) bytes. Each pair starts alike."""

    real: list[np.ndarray]
    imagined: list[np.ndarray]

    @classmethod
    def of(cls, forecasts: Forecasts, frame: Frame) -> "Film":
        lengths = forecasts.known.sum(axis=1)
        # Of the longest stretches, those in which the most happens.
        action = np.abs(np.diff(forecasts.real[:, :, 0, frame.place], axis=1)).sum(axis=(1, 2))
        chosen = np.lexsort((-action, -lengths))[:STRETCHES]
        both = [each[chosen, :, 0, frame.place] for each in (forecasts.real, forecasts.imagined)]
        halves = _colour(np.stack(both), frame)
        return cls(*([h[at, :n] for at, n in enumerate(lengths[chosen])] for h in halves))

    def save(self, path: Path) -> None:
        shots, waits = [], []
        for real, imagined in zip(self.real, self.imagined, strict=True):
            shots += [_shot(*pair, at) for at, pair in enumerate(zip(real, imagined, strict=True))]
            waits += [*[MILLISECONDS] * (len(real) - 1), PAUSE]
        with writing(path):
            shots[0].save(path, save_all=True, append_images=shots[1:], duration=waits, loop=0)


def _colour(values: np.ndarray, frame: Frame) -> np.ndarray:
    """A picture keeps its shades. In a grid, each different cell gets a colour."""
    lead, sides = values.shape[:-1], (frame.rows, frame.columns)
    if frame.channels_first:
        cells = np.moveaxis(values.reshape(*lead, -1, *sides), -3, -1)
    else:
        cells = values.reshape(*lead, *sides, -1)
    if frame.bits:
        flat = cells.reshape(-1, frame.channels)
        _, kinds, counts = np.unique(flat, axis=0, return_inverse=True, return_counts=True)
        ranks = (-counts).argsort(kind="stable").argsort()[kinds.reshape(cells.shape[:-1])]
        colours = matplotlib.colormaps["tab20"]((ranks - 1) * 2 % 19, bytes=True)[..., :3]
        return colours * (ranks > 0)[..., None]
    if frame.channels != 3:
        cells = cells[..., -1:].repeat(3, axis=-1)
    return (255 * (cells - cells.min()) / (np.ptp(cells) or 1)).astype(np.uint8)


def _shot(real: np.ndarray, imagined: np.ndarray, ahead: int) -> Image.Image:
    zoom = max(1, round(SIDE / max(real.shape[:2])))
    height, width = zoom * real.shape[0], zoom * real.shape[1]
    shot = Image.new("RGB", (2 * width + GAP, CAPTION + height), "white")
    captions = "real", f"imagined, {ahead} ahead"
    for left, half, caption in zip((0, width + GAP), (real, imagined), captions, strict=True):
        shot.paste(Image.fromarray(half.repeat(zoom, 0).repeat(zoom, 1)), (left, CAPTION))
        ImageDraw.Draw(shot).text((left + 2, 3), caption, "black")
    return shot
