"""A short digest of all that decides a run, so that a study never reuses a stale one."""

import dis
import hashlib
import os
import re
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import is_dataclass
from functools import cache, partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import gymnasium as gym
import numpy as np
import torch

_GLOBAL_LOADS = "LOAD_GLOBAL", "LOAD_NAME"
_PACKAGE = Path(__file__).parents[1]
_INSTALLED = (
    f"{_PACKAGE}{os.sep}",
    sysconfig.get_path("stdlib"),
    site.getusersitepackages(),
    *site.getsitepackages(),
)


def fingerprint(*things: Any) -> str:
    """The user's own code counts by its content, and a library's by its name and version."""
    digest = hashlib.sha256(_own_source())
    for token in _tokens(things, {}):
        digest.update(token.encode(errors="backslashreplace") + b"\0")
    return digest.hexdigest()[:10]


@cache
def _own_source() -> bytes:
    """An install from git keeps its version number while its algorithms change."""
    files = [file for file in _PACKAGE.rglob("*.py") if file.parent.name not in ("cli", "reports")]
    return b"".join(file.read_bytes() for file in sorted(files))


def _tokens(thing: Any, seen: dict[int, Any]) -> Iterator[str]:
    if id(thing) in seen:
        yield f"as {seen[id(thing)][0]}"
        return
    parts = _parts(thing)
    if isinstance(parts, str):
        yield parts
        return
    if not isinstance(thing, tuple | frozenset):  # which Python shares as it pleases
        seen[id(thing)] = len(seen), thing  # held, so that no other object takes its id
    yield f"{type(thing).__name__} of {len(parts)}"
    for part in parts:
        yield from _tokens(part, seen)


def _parts(thing: Any) -> str | list[Any]:
    """What a thing is made of, or its text if it has no parts that matter. Nothing is copied."""
    match thing:
        case type() | FunctionType() if not _is_users(thing.__module__):
            return f"{thing.__module__}.{thing.__qualname__} {_version(thing.__module__)}"
        case ModuleType() if _is_users(thing.__name__):
            return [_public(vars(thing))]
        case ModuleType():
            return thing.__name__
        case type():
            return [thing.__name__, thing.__bases__, _public(vars(thing))]
        case FunctionType():
            named = {name: thing.__globals__.get(name) for name in _names(thing.__code__)}
            return [thing.__code__, thing.__defaults__, thing.__kwdefaults__, named, _held(thing)]
        case CodeType():
            return [thing.co_code, thing.co_consts, thing.co_names]
        case MethodType():
            return [thing.__func__, thing.__self__]
        case staticmethod() | classmethod():
            return [thing.__func__]
        case property():
            return [thing.fget]
        case partial():
            return [thing.func, thing.args, thing.keywords]
        case Mapping():
            return sorted(thing.items(), key=lambda item: repr(item[0]))
        case set() | frozenset():
            return sorted(thing, key=repr)
        case list() | tuple():
            return list(thing)
        # The repr of each of these leaves numbers out.
        case np.ndarray() if not thing.dtype.hasobject:
            return f"{thing.dtype} {thing.shape} {hashlib.sha256(thing.tobytes()).hexdigest()}"
        case np.ndarray() | torch.Tensor():
            return repr(thing.tolist())
        case torch.nn.Module():
            return [type(thing), repr(thing), thing.state_dict()]
        case _ if hasattr(type(thing), "__array__"):
            return [np.asarray(thing)]
    if hasattr(thing, "__dict__") and (
        isinstance(thing, gym.Env) or is_dataclass(thing) or _is_users(type(thing).__module__)
    ):
        return [type(thing), vars(thing)]
    return re.sub(r" at 0x\w+", "", repr(thing))


def _public(members: Mapping[str, Any]) -> dict[str, Any]:
    """Without the entries that Python adds, such as a line number or a cache."""
    return {k: v for k, v in members.items() if callable(v) or not k.startswith(("__", "_abc"))}


def _names(code: CodeType) -> set[str]:
    inner = [_names(constant) for constant in code.co_consts if isinstance(constant, CodeType)]
    loads = [step for step in dis.get_instructions(code) if step.opname in _GLOBAL_LOADS]
    return {step.argval for step in loads}.union(*inner)


def _held(function: FunctionType) -> list[Any]:
    values = []
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not assigned yet
            values.append(cell.cell_contents)
    return values


def _is_users(module: str) -> bool:
    file = getattr(sys.modules.get(module), "__file__", None)
    return module == "__main__" or (file is not None and not file.startswith(_INSTALLED))


def _version(module: str) -> str:
    return str(getattr(sys.modules.get(module.partition(".")[0]), "__version__", ""))
