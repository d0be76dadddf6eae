"""From a table to the records that a run keeps."""

import logging
from collections.abc import Mapping

import gymnasium as gym
import numpy as np

from worldmodel.core.spaces import Codec, Spaces
from worldmodel.core.transitions import Transitions, pack, record_type
from worldmodel.data.columns import KINDS, Roles, Table, assign, listed, named
from worldmodel.data.faults import first_fault
from worldmodel.data.inference import Column, infer
from worldmodel.errors import DataError, EnvError

log = logging.getLogger(__name__)


def to_records(
    table: Table, given: Roles, observation_space: gym.Space | None, action_space: gym.Space | None
) -> tuple[Spaces, np.ndarray]:
    """The spaces, where they are not given, and the transitions, episode by episode."""
    reader = _Reader(table, given)
    spaces = Spaces(
        reader.space("observation") if observation_space is None else observation_space,
        reader.space("action") if action_space is None else action_space,
    )
    if table.spaces:
        try:
            table.spaces.check(spaces, "the data's")
        except EnvError as error:
            raise DataError(str(error)) from None
    rows, data = reader.transitions(spaces)
    if not len(rows):
        raise DataError("the data holds no transition")
    if fault := first_fault(data, spaces):
        raise DataError(f"{table.place(rows[fault.row])}: {fault.cause}")
    return spaces, pack(data, record_type(spaces.observations.layout, spaces.actions.layout))


class _Reader:
    def __init__(self, table: Table, given: Roles) -> None:
        self.table, names = table, list(table.columns)
        self.roles = assign(names, given)
        self.size = len(table.columns[names[0]])
        if not self.size:
            raise DataError("the data holds no transition")
        self.kinds = {
            name: kind
            for kind in KINDS
            for name in named(listed(given.get(kind, [])), names).values()
        }

    def space(self, role: str) -> gym.Space:
        if known := self.table.spaces:
            return getattr(known, f"{role}_space")
        columns, following = {}, self.roles.get(f"next_{role}", {})
        for part, name in self.roles[role].items():
            names = [name, following[part]] if part in following else [name]
            values = np.concatenate([self.table.numbers(name) for name in names])
            columns[part] = Column(name, values, self.kinds.get(name))
        space = infer(columns, role)
        log.info("the %s space is taken to be %s", role, space)
        return space

    def transitions(self, spaces: Spaces) -> tuple[np.ndarray, Transitions[np.ndarray]]:
        """The row of the table that each transition came from, and the transitions."""
        episodes = self._episodes()
        rows = np.argsort(episodes, kind="stable")  # a service logs many episodes at once
        state = self._vectors("observation", spaces.observations)[rows]
        action = self._vectors("action", spaces.actions)[rows]
        reward = self.table.numbers(*self.roles["reward"].values())[rows].astype(float)
        terminated = self._flags("terminated", 1)[rows, 0]
        truncated = self._flags("truncated", 1)[rows, 0]
        mask = self._flags("action_mask", spaces.actions.layout.mask_width, default=True)[rows]

        goes_on = np.append(np.diff(episodes[rows]) == 0, False) & ~terminated & ~truncated
        next_state = np.where(goes_on[:, None], np.roll(state, -1, axis=0), state)
        if has_next := "next_observation" in self.roles:
            stated = self._vectors("next_observation", spaces.observations)[rows]
            goes_on, next_state = _unbroken(goes_on, (stated == next_state).all(axis=1)), stated
        next_mask = np.roll(mask, -1, axis=0) | ~goes_on[:, None]
        if "next_action_mask" in self.roles:
            next_mask = self._flags("next_action_mask", mask.shape[1])[rows]
            next_mask[terminated | (truncated & ~next_mask.any(axis=1))] = True

        first = ~np.roll(goes_on, 1)
        data = Transitions(
            state, action, reward, next_state, terminated, truncated, first, mask, next_mask
        )
        return (rows, data) if has_next else _without_loose_ends(rows, data, goes_on)

    def _episodes(self) -> np.ndarray:
        """A number for each row's episode, in the order in which they begin."""
        if "episode" not in self.roles:
            return np.zeros(self.size, int)
        (name,) = self.roles["episode"].values()
        numbers: dict[object, int] = {}
        labels = np.asarray(self.table.columns[name], object).tolist()
        for row in (row for row, label in enumerate(labels) if label == "" or label != label):
            raise DataError(f"{self.table.place(row)}: {name} is empty")
        return np.array([numbers.setdefault(label, len(numbers)) for label in labels])

    def _flags(self, role: str, width: int, default: bool = False) -> np.ndarray:
        if role not in self.roles:
            return np.full((self.size, width), default)
        names = _in_order(self.roles[role])
        if len(names) != width:
            raise DataError(
                f"{role} needs a column for each of {width} Discrete actions, not {len(names)}"
            )
        values = np.column_stack([self.table.numbers(name) for name in names])
        for row, at in np.argwhere((values != 0) & (values != 1))[:1]:
            raise DataError(
                f"{self.table.place(row)}: {names[at]} is {values[row, at]}, not 0 or 1"
            )
        return values == 1

    def _vectors(self, role: str, codec: Codec) -> np.ndarray:
        """Columns are matched by name, or by position if the space gives its parts no names."""
        found = {codec.name + part: name for part, name in self.roles[role].items()}
        found = {label: name for label, name in found.items() if label not in codec.text_fields}
        by_label = {label.lower(): name for label, name in found.items()}
        if set(found) == set(codec.places):
            names = [found[label] for label in codec.places]
        elif sorted(by_label) == sorted(label.lower() for label in codec.places):
            names = [by_label[label.lower()] for label in codec.places]
        elif len(found) == len(codec.places) and (len(found) == 1 or not codec.has_keys):
            names = _in_order(found)
        else:
            raise DataError(
                f"{role} has the columns {_some(list(found.values()))}, "
                f"but its space needs {_some(list(codec.places))}"
            )
        vectors = np.empty((self.size, len(names)))
        for name, place in zip(names, codec.places.values(), strict=True):
            vectors[:, place] = self.table.numbers(name)
        return vectors - codec.starts


def _unbroken(goes_on: np.ndarray, joined: np.ndarray) -> np.ndarray:
    if (goes_on & ~joined).sum() > goes_on.sum() / 2:
        log.warning("the rows are not in order, so starts and memory cannot be learned")
    return goes_on & joined


def _without_loose_ends(
    rows: np.ndarray, data: Transitions[np.ndarray], goes_on: np.ndarray
) -> tuple[np.ndarray, Transitions[np.ndarray]]:
    """Leave out the steps whose outcome is unknown. A time limit moves to the step before."""
    kept = goes_on | data.terminated
    if lost := (~kept).sum():
        log.warning("%d rows have no next observation, and only end the step before", lost)
    data = data._replace(truncated=goes_on & np.roll(data.truncated & ~kept, -1))
    return rows[kept], data.map(lambda column: column[kept])


def _in_order(parts: Mapping[str, str]) -> list[str]:
    """Columns by their numbers if they all have one, and else as they come."""
    numbers = [part.partition(".")[2] for part in parts]
    if not all(number.isdecimal() for number in numbers):
        return list(parts.values())
    return [name for _, name in sorted(zip(map(int, numbers), parts.values(), strict=True))]


def _some(names: list[str]) -> str:
    return ", ".join(names[:8]) + (f" and {len(names) - 8:,} more" if len(names) > 8 else "")
