"""What a run needs of the machine: memory and a device."""

import psutil
import torch

from worldmodel.core.history import History
from worldmodel.core.transitions import record_type
from worldmodel.errors import SettingsError
from worldmodel.experiments.settings import Device


def check_memory(history: History, steps: int, neural: bool) -> None:
    """Refuse a run that would only find out after its real steps were spent."""
    # A replay holds three times its content while it doubles; fitting makes inputs and targets.
    each = 3 * record_type(history.layout, history.actions).itemsize
    each += 16 * (history.layout.features + history.actions.features) if neural else 0
    if (seen := history.observations).frame:  # but a frame is kept once, and read in batches
        each = 2 * seen.width * seen.dtype.itemsize
    needed, there = each * steps, psutil.virtual_memory().total
    if needed > there:
        raise SettingsError(
            f"{steps:,} steps need about {needed / 1e9:,.1f} GB of memory, and this machine has "
            f"{there / 1e9:,.1f} GB: ask for {there // each:,} at most"
        )


def choose_device(wanted: Device, suits_a_gpu: bool) -> Device:
    if wanted == "cuda" and not torch.cuda.is_available():
        raise SettingsError("device is cuda, but torch finds no CUDA device")
    if wanted == "auto":
        return "cuda" if suits_a_gpu and torch.cuda.is_available() else "cpu"
    return wanted
