"""A run's curve in TensorBoard, as it grows."""

import math
import weakref
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

from worldmodel.errors import import_extra
from worldmodel.experiments.curves import Point


class TensorBoard:
    """A callback for `train` and `resume` that writes event files into `folder`."""

    def __init__(self, folder: str | PathLike[str]) -> None:
        import_extra("tensorboard", "tensorboard")
        self._folder = Path(folder).expanduser()

    @cached_property
    def _writer(self) -> Any:
        """Made at the first point, so that it may lie in the run's folder, which starts empty."""
        from torch.utils.tensorboard import SummaryWriter

        writer = SummaryWriter(self._folder)
        weakref.finalize(self, writer.close)
        return writer

    def __call__(self, point: Point) -> None:
        for name in "mean_return", "model_error", "gap", "seconds", "eval_steps":
            if not math.isnan(value := getattr(point, name)):
                self._writer.add_scalar(name, value, point.steps)
        self._writer.flush()
