"""Model-based reinforcement learning for environments whose steps are dear."""

import importlib
from typing import TYPE_CHECKING, Any

from worldmodel.errors import WorldModelError

if TYPE_CHECKING:
    pass

__version__ = "0.1.0"

# Names load on first use, so that `worldmodel --help` and the exact solver never wait for torch.
_HOMES: dict[str, str] = {}
__all__ = ["WorldModelError"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'worldmodel' has no attribute {name!r}")
    return getattr(importlib.import_module(f"worldmodel.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
