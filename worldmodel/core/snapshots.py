"""What a part has learned, as named arrays, and back. No code is stored or run.

A part lists the attributes to keep in `persists`, or has torch's `state_dict` and
`load_state_dict`. Restoring fills in a freshly made part of the same kind.
"""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch

from worldmodel.errors import SettingsError


def can_be_saved(kind: type) -> bool:
    return hasattr(kind, "persists") or hasattr(kind, "state_dict")


def snapshot(part: Any, name: str) -> Iterator[tuple[str, np.ndarray]]:
    if isinstance(part, torch.Tensor):
        yield name, part.detach().cpu().numpy()
    elif isinstance(part, np.ndarray | np.generic | int | float):
        yield name, np.asarray(part)
    elif isinstance(part, torch.Generator):
        yield name, part.get_state().numpy()
    elif isinstance(part, np.random.Generator):
        yield name, np.frombuffer(json.dumps(part.bit_generator.state).encode(), np.uint8)
    else:
        for key, child in _children(part).items():
            yield from snapshot(child, f"{name}.{key}")


def restore(part: Any, name: str, saved: Mapping[str, np.ndarray]) -> Any:
    """Fill in `part` and return it, or return its replacement if it cannot change in place."""
    if isinstance(part, torch.Tensor):
        # In place, since an optimiser holds the same tensor. The shape may have grown.
        part.data = torch.tensor(saved[name], device=part.device)
    elif isinstance(part, np.ndarray):
        return saved[name].copy()
    elif isinstance(part, np.generic | int | float) or (part is None and name in saved):
        return saved[name].copy() if saved[name].ndim else saved[name].item()
    elif isinstance(part, torch.Generator):
        _restore_generator(part, saved[name])
    elif isinstance(part, np.random.Generator):
        part.bit_generator.state = json.loads(saved[name].tobytes())
    elif hasattr(part, "persists"):
        for key in part.persists:
            setattr(part, key, restore(getattr(part, key), f"{name}.{key}", saved))
    else:
        filled = {k: restore(child, f"{name}.{k}", saved) for k, child in _children(part).items()}
        if isinstance(part, list):
            part[:] = filled.values()
        elif hasattr(part, "load_state_dict"):
            part.load_state_dict(filled)
    return part


def _restore_generator(generator: torch.Generator, state: np.ndarray) -> None:
    # A stream cannot move between CPU and CUDA; there the fresh, seeded one carries on.
    if len(state) == len(generator.get_state()):
        generator.set_state(torch.tensor(state))


def _children(part: Any) -> Mapping[Any, Any]:
    if hasattr(part, "persists"):
        children = {key: getattr(part, key) for key in part.persists}
        for key, child in children.items():
            if isinstance(child, dict | set | str):
                raise SettingsError(
                    f"{type(part).__name__}.{key} is a {type(child).__name__}, and `persists` "
                    "takes numbers, arrays, tensors, generators and torch modules"
                )
        return children
    if isinstance(part, list):
        return dict(enumerate(part))
    return part.state_dict() if hasattr(part, "state_dict") else {}
