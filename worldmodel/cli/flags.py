"""Flags that take NAME=VALUE pairs."""

import ast
import json
from contextlib import suppress
from typing import Annotated, Any

from tyro.constructors import PrimitiveConstructorSpec

from worldmodel.errors import SettingsError


def _pairs(words: list[str]) -> dict[str, str]:
    for word in words:
        if "=" not in word[1:]:
            raise SettingsError(f"write NAME=VALUE, not {word!r}")
    return dict(word.split("=", 1) for word in words)


def _value(text: str) -> Any:
    """JSON or a Python literal, and otherwise just text."""
    for parse in json.loads, ast.literal_eval:
        with suppress(ValueError, SyntaxError, TypeError):
            return parse(text)
    return text


def _keywords(words: list[str]) -> dict[str, Any]:
    if len(words) == 1 and isinstance(whole := _value(words[0]), dict):
        return whole
    return {name: _value(text) for name, text in _pairs(words).items()}


def _names(words: list[str]) -> dict[str, list[str]]:
    pairs = _pairs(words)
    return {role: [name.strip() for name in pairs[role].split(",")] for role in pairs}


def _spec(metavar: str, parse: Any) -> PrimitiveConstructorSpec:
    return PrimitiveConstructorSpec(
        nargs="*",
        metavar=metavar,
        instance_from_str=parse,
        is_instance=lambda value: isinstance(value, dict),
        str_from_instance=lambda value: [f"{name}={part}" for name, part in value.items()],
    )


Keywords = Annotated[dict[str, Any], _spec("[NAME=VALUE ...]", _keywords)]
ColumnRoles = Annotated[dict[str, list[str]], _spec("[ROLE=COLUMN,COLUMN ...]", _names)]
