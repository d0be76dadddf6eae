"""Gymnasium spaces to vectors and back: the only module that knows the kinds of spaces."""

from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces

from worldmodel.core.layout import Frame, Layout
from worldmodel.errors import EnvError

Path = tuple[Any, ...]

ENDLESS = 1e30
"""A bound beyond this, such as the largest float, stands for no bound."""
LEAST_GRID_SIDE = 5
LEAST_PICTURE_SIDE = 28
"""Smaller arrays of bytes are taken for codes, such as MiniGrid's, and not for shades."""


def _is_text(space: spaces.Space) -> bool:
    return space.dtype is not None and space.dtype.kind == "U"


def _walk(space: spaces.Space, path: Path = ()) -> Iterator[tuple[Path, spaces.Space]]:
    if isinstance(space, spaces.Dict):
        for key, part in space.spaces.items():
            yield from _walk(part, (*path, key))
    elif isinstance(space, spaces.Tuple):
        for index, part in enumerate(space.spaces):
            yield from _walk(part, (*path, index))
    else:
        yield path, space


def _blank(text: spaces.Space) -> str:
    """A stand-in for text, which no model predicts."""
    if isinstance(text, spaces.Text):
        return text.character_list[0] * text.min_length
    text = deepcopy(text)
    text.seed(0)
    return text.sample()


def _assemble(
    space: spaces.Space, leaves: Iterator[Any], fill: Callable[[spaces.Space], Any] = _blank
) -> Any:
    if isinstance(space, spaces.Dict):
        return {key: _assemble(part, leaves, fill) for key, part in space.spaces.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(_assemble(part, leaves, fill) for part in space.spaces)
    return fill(space) if _is_text(space) else next(leaves)


def _lay_out(space: spaces.Space) -> tuple[Layout, Any]:
    """The layout of a space without parts, and the value that its index 0 stands for."""
    if isinstance(space, spaces.Discrete):
        return Layout.of_categories(int(space.n)), space.start
    if isinstance(space, spaces.MultiDiscrete):
        return Layout.of_categories(*space.nvec.ravel().tolist()), space.start.ravel()
    if isinstance(space, spaces.MultiBinary) or space.dtype == bool:
        return Layout.of_categories(*[2] * spaces.flatdim(space)), 0
    if isinstance(space, spaces.Box):
        whole = np.full(space.low.size, space.low.dtype.kind != "f")
        return Layout(space.low.ravel().astype(float), space.high.ravel().astype(float), whole), 0
    raise EnvError(
        f"a {type(space).__name__} space has no fixed size: use Box, Discrete, MultiDiscrete, "
        "MultiBinary, or a Tuple or Dict of them"
    )


@dataclass(frozen=True)
class _Leaf:
    path: Path
    space: spaces.Space
    layout: Layout
    start: Any
    columns: slice


def _frame(leaf: _Leaf) -> Frame | None:
    """The grid or picture that a part of an observation is, if it is one."""
    shape, (low, high) = leaf.space.shape or (), leaf.layout.bounds
    if len(shape) not in (2, 3):
        return None
    first = len(shape) == 3 and (shape[0] < LEAST_GRID_SIDE or shape[0] != shape[1] == shape[2])
    rows, columns, channels = (*shape[1:], shape[0]) if first else (*shape, 1)[:3]
    side, span, whole = min(rows, columns), high.max() - low.min(), leaf.layout.whole.all()
    # A small table of floats usually lists things and their features: its rows are no places.
    if side < (LEAST_GRID_SIDE if whole or len(shape) == 3 else LEAST_PICTURE_SIDE):
        return None
    coded = whole and (span < 255 or (span == 255 and side < LEAST_PICTURE_SIDE))
    bits = max(1, int(span).bit_length()) if coded else 0
    return Frame(leaf.columns.start, rows, columns, channels, first, bits)


def _with_frame(layout: Layout, leaves: list[_Leaf]) -> Layout:
    frames = filter(None, map(_frame, leaves))
    frame = max(frames, key=lambda frame: frame.size, default=None)
    if frame is None:
        return layout
    frame = replace(
        frame, beside=layout.only(np.delete(np.arange(layout.width), frame.place)).features
    )
    in_bytes = layout.whole.all() and 0 <= layout.bounds.min() <= layout.bounds.max() <= 255
    return replace(layout, frame=frame, dtype=np.dtype(np.uint8) if in_bytes else layout.dtype)


class Codec:
    """Writes the members of one space as vectors, and reads them back."""

    def __init__(self, space: Any, name: str) -> None:
        if not isinstance(space, spaces.Space):
            raise EnvError(f"{name}_space must be a Gymnasium space, not {space!r}")
        self.space, self.name = space, name
        parts = [(p, leaf, *_lay_out(leaf)) for p, leaf in _walk(space) if not _is_text(leaf)]
        self.layout = Layout.join([layout for _, _, layout, _ in parts])
        if not self.layout.width:
            raise EnvError(f"the {name} space holds no numbers or categories")
        self._leaves = []
        number, category = 0, self.layout.numbers
        for path, leaf, layout, start in parts:
            first = number if layout.numbers else category
            self._leaves.append(
                _Leaf(path, leaf, layout, start, slice(first, first + layout.width))
            )
            number, category = number + layout.numbers, category + len(layout.sizes)
        if name == "observation":
            self.layout = _with_frame(self.layout, self._leaves)

    def _label(self, path: Path) -> str:
        return ".".join(map(str, (self.name, *path)))

    @property
    def text_fields(self) -> list[str]:
        return [self._label(path) for path, leaf in _walk(self.space) if _is_text(leaf)]

    @property
    def column_names(self) -> list[str]:
        """A name for each column of a vector, such as `observation.speed` or `action.0`."""
        return sorted(self.places, key=self.places.__getitem__)

    @cached_property
    def places(self) -> dict[str, int]:
        """Where each named column lies in a vector, in the order of the space itself."""
        return {
            self._label(leaf.path + index): place
            for leaf in self._leaves
            for place, index in enumerate(np.ndindex(leaf.space.shape or ()), leaf.columns.start)
        }

    @cached_property
    def starts(self) -> np.ndarray:
        """What to add to a vector, for its categories to be in the environment's own numbers."""
        starts = np.zeros(self.layout.width)
        for leaf in self._leaves:
            starts[leaf.columns] = leaf.start
        return starts

    @property
    def has_keys(self) -> bool:
        """Whether its parts go by name, and not by position."""
        return any(isinstance(key, str) for leaf in self._leaves for key in leaf.path)

    def split(self, vectors: np.ndarray) -> dict[str, np.ndarray]:
        """Many vectors as one array for each part of the space, under names such as `action`."""
        return {
            self._label(leaf.path): (vectors[:, leaf.columns] + leaf.start)
            .astype(leaf.space.dtype)
            .reshape(len(vectors), *leaf.space.shape or ())
            for leaf in self._leaves
        }

    def batch(self, vectors: np.ndarray) -> Any:
        """Many vectors as arrays, nested as the space is."""
        arrays = iter(self.split(vectors).values())
        return _assemble(self.space, arrays, lambda text: [_blank(text)] * len(vectors))

    @cached_property
    def categories(self) -> dict[str, range | None]:
        """The values that each named column can take, or None if it is a number."""
        starts = self.starts[self.layout.numbers :].astype(int)
        ranges = [None] * self.layout.numbers + [*map(range, starts, starts + self.layout.sizes)]
        return dict(zip(self.column_names, ranges, strict=True))

    def encode(self, value: Any) -> np.ndarray:
        """A fresh vector for `value`, so an environment may reuse its own array."""
        vector = np.empty(self.layout.width, self.layout.dtype)
        for leaf in self._leaves:
            vector[leaf.columns] = self._read(leaf, value)
        return vector

    def _read(self, leaf: _Leaf, value: Any) -> Any:
        try:
            for key in leaf.path:
                value = value[key]
            array = np.asarray(value)
            exact = array.dtype == leaf.space.dtype and array.dtype in (bool, np.uint8)
            array = array if exact else np.asarray(value, float)
        except (LookupError, TypeError, ValueError, OverflowError):
            raise EnvError(f"{self._label(leaf.path)} is missing or not numeric") from None
        if array.shape != leaf.space.shape:
            fault = f"has shape {array.shape}, but its space has {leaf.space.shape}"
        elif exact and isinstance(leaf.space, spaces.Box):
            return array.ravel()
        elif leaf.layout.numbers and self.layout.dtype == float:
            if np.isfinite(array).all():
                return array.ravel()
            fault = "holds NaN or infinity"
        else:
            values, (low, high) = array.ravel() - leaf.start, leaf.layout.bounds
            if (values.round().clip(low, high) == values).all():
                return values
            shown = value if array.size <= 10 else f"{array.min():g} to {array.max():g}"
            fault = f"is {shown}, which is not in {leaf.space}"
        raise EnvError(f"{self._label(leaf.path)} {fault}")

    def decode(self, vector: np.ndarray) -> Any:
        """The member of the space that is nearest to `vector`."""
        return _assemble(self.space, (self._write(leaf, vector) for leaf in self._leaves))

    @staticmethod
    def _write(leaf: _Leaf, vector: np.ndarray) -> Any:
        values, layout = vector[leaf.columns], leaf.layout
        if isinstance(leaf.space, spaces.Discrete):
            return int(values[0]) + int(leaf.start)
        if layout.numbers:
            values = (values.round() if layout.whole[0] else values).clip(layout.low, layout.high)
        return (values + leaf.start).astype(leaf.space.dtype).reshape(leaf.space.shape or ())


class Spaces:
    """All that an agent may know of an environment before its first step."""

    def __init__(self, observation_space: Any, action_space: Any) -> None:
        self.observation_space, self.action_space = observation_space, action_space
        self.observations = Codec(observation_space, "observation")
        self.actions = Codec(action_space, "action")
        bounds = self.actions.layout
        if self.actions.text_fields:
            raise EnvError(f"{self.actions.text_fields[0]} is text, which no agent can choose")
        if (np.abs([bounds.low, bounds.high]) > ENDLESS).any():
            raise EnvError("the actions are unbounded: give their Box a finite low and high")
        self._everything = np.ones(bounds.mask_width, bool)

    @classmethod
    def of(cls, env: Any) -> "Spaces":
        return cls(getattr(env, "observation_space", None), getattr(env, "action_space", None))

    def mask(self, info: Mapping[str, Any] | None, may_be_empty: bool = False) -> np.ndarray:
        """Which actions `info` allows. At the end of an episode, it need allow none."""
        given = info.get("action_mask") if info else None
        if given is None:
            return self._everything
        if not len(self._everything):
            raise EnvError("info['action_mask'] needs a Discrete action space")
        mask = np.array(given, bool)
        if mask.shape != self._everything.shape:
            raise EnvError(f"action_mask has shape {mask.shape}, not {self._everything.shape}")
        if mask.any():
            return mask
        if may_be_empty:
            return self._everything
        raise EnvError("action_mask allows no action")

    def check(self, env: Any, whose: str = "the agent's") -> None:
        """Refuse an environment whose observations are not these, or that lacks these actions.

        The bounds of observations may differ, since those of a log are only guessed.
        """
        other, ours = Spaces.of(env), self.actions
        alike = self.observation_space == other.observation_space  # spares naming every pixel
        if not alike and self.observations.categories != other.observations.categories:
            own, found = self.observations, other.observations
        elif ours.categories != other.actions.categories or _reaches_beyond(ours, other.actions):
            own, found = ours, other.actions
        else:
            return
        raise EnvError(
            f"the environment's {own.name} space is {found.space}, but {whose} is {own.space}"
        )


def _reaches_beyond(own: Codec, other: Codec) -> bool:
    order = [own.places[name] for name in other.column_names[: other.layout.numbers]]
    return bool(beyond(other.layout, np.array([own.layout.low, own.layout.high])[:, order]).any())


def beyond(layout: Layout, numbers: np.ndarray) -> np.ndarray:
    """Which numbers lie outside their bounds, by more than a rounding to float32."""
    slack = 1e-6 * np.maximum(np.abs(layout.low), np.abs(layout.high))
    return (numbers < layout.low - slack) | (numbers > layout.high + slack)


def describe(space: spaces.Space) -> dict[str, Any]:
    """A space as plain JSON. Bounds are strings, since JSON has no infinity."""
    if isinstance(space, spaces.Dict):
        return {"kind": "Dict", "parts": [[key, describe(part)] for key, part in space.items()]}
    if isinstance(space, spaces.Tuple):
        return {"kind": "Tuple", "parts": [describe(part) for part in space]}
    if isinstance(space, spaces.Discrete):
        return {"kind": "Discrete", "n": int(space.n), "start": int(space.start)}
    if isinstance(space, spaces.MultiBinary):
        return {"kind": "MultiBinary", "n": np.asarray(space.n).tolist()}
    if isinstance(space, spaces.MultiDiscrete):
        nvec, start, dtype = space.nvec.tolist(), space.start.tolist(), str(space.dtype)
        return {"kind": "MultiDiscrete", "nvec": nvec, "start": start, "dtype": dtype}
    if isinstance(space, spaces.Box):
        box: dict[str, Any] = {"kind": "Box", "dtype": str(space.dtype)}
        bounds = [space.low + 0, space.high + 0]
        if len(space.shape) > 1 and all((bound == bound.flat[0]).all() for bound in bounds):
            bounds, box["shape"] = [bound.min() for bound in bounds], list(space.shape)
        low, high = (np.asarray(bound).astype(str).tolist() for bound in bounds)
        return {**box, "low": low, "high": high}
    return {"kind": "Text"}


def rebuild(description: Mapping[str, Any]) -> spaces.Space:
    """The space that `describe` wrote down."""
    match description:
        case {"kind": "Dict", "parts": parts}:
            return spaces.Dict([(key, rebuild(part)) for key, part in parts])
        case {"kind": "Tuple", "parts": parts}:
            return spaces.Tuple([rebuild(part) for part in parts])
        case {"kind": "Discrete", "n": n, "start": start}:
            return spaces.Discrete(n, start=start)
        case {"kind": "MultiBinary", "n": n}:
            return spaces.MultiBinary(n)
        case {"kind": "MultiDiscrete", "nvec": nvec, "start": start, "dtype": dtype}:
            return spaces.MultiDiscrete(nvec, dtype, start=start)
        case {"kind": "Box", "low": low, "high": high, "dtype": dtype}:
            parsed_as = np.int8 if dtype == "bool" else dtype
            shape = description.get("shape", np.shape(low))
            low, high = (np.full(shape, np.array(bound).astype(parsed_as)) for bound in (low, high))
            return spaces.Box(low, high, dtype=dtype)
        case {"kind": "Text"}:
            return spaces.Text(1024)
    raise ValueError(f"not a description of a space: {description}")
