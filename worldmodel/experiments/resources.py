"""What a run needs of the machine: memory and a device."""

import time
from functools import cache

import psutil
import torch

from worldmodel.core.history import History
from worldmodel.core.networks import MLP, Adam, one_thread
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


def choose_device(wanted: Device, features: int) -> Device:
    if wanted == "cuda" and not torch.cuda.is_available():
        raise SettingsError("device is cuda, but torch finds no CUDA device")
    if wanted != "auto":
        return wanted
    if not torch.cuda.is_available():
        return "cpu"
    faster = _update_seconds("cuda", features) < _update_seconds("cpu", features)
    return "cuda" if faster else "cpu"


@cache
def _update_seconds(device: str, features: int) -> float:
    """The time of a typical update. Small networks are often slower on a GPU."""
    hidden = 64 if features <= 16 else 128
    network = MLP([features, hidden, hidden, features], torch.Generator(device), members=2)
    adam, inputs = Adam(network.weights), torch.ones(256, features, device=device)
    with one_thread():
        for _ in range(2):  # the first pass warms up
            start = time.perf_counter()
            for _ in range(20):
                adam.descend(network(inputs).square().mean(), 1e-3)
            network(inputs).sum().item()
    return time.perf_counter() - start
