"""A trainer into its folder, and back out of it."""

import numpy as np

from worldmodel.core import snapshots
from worldmodel.core.trainer import Trainer
from worldmodel.experiments.folders import AGENT, RunFolder, Saved
from worldmodel.experiments.settings import Settings


def save(folder: RunFolder, trainer: Trainer, seconds: float) -> None:
    arrays = dict(snapshots.snapshot(trainer, "trainer"))
    arrays.update(memory=np.array(trainer.history.depth), seconds=np.array(seconds))
    folder.write_checkpoint(arrays, len(trainer.real), trainer.real.checksum)


def restore(folder: RunFolder, saved: Saved, trainer: Trainer) -> float:
    """Bring a fresh trainer to where the checkpoint was made. Returns the seconds spent by then."""
    if saved.checkpoint is None:
        return 0.0
    with folder.reading(AGENT):
        depth = Settings(memory=int(saved.checkpoint["memory"])).memory or 0
        if depth != trainer.history.depth:
            trainer.remember(depth)
        snapshots.restore(trainer, "trainer", saved.checkpoint)
        trainer.extend(saved.records[: saved.covered])
        return float(saved.checkpoint["seconds"])
