"""Every real transition so far. None is ever dropped: they are too dear."""

import zlib
from dataclasses import replace
from typing import Any

import numpy as np

from worldmodel.core.album import Album, with_room
from worldmodel.core.history import History
from worldmodel.core.layout import Layout
from worldmodel.core.transitions import Transitions, columns, pack, record_type


class Replay:
    """Transitions between states of one `History`. `checksum` covers every record it was given."""

    def __init__(self, history: History, bare: "Replay | None" = None) -> None:
        self.history, self.checksum, self._size = history, 0, 0
        self._bare, stored = bare, history.layout
        self._album: Album | None = None
        if history.observations.frame:
            self._album = Album(history.observations) if bare is None else bare._album
            numbers = Layout.of_categories(*[2**53] * (history.depth + 1 + history.tail))
            stored = replace(numbers, dtype=np.dtype(np.int64))
        self._records = np.zeros(256, record_type(stored, history.actions))

    def __len__(self) -> int:
        return self._size

    @property
    def bare(self) -> "Replay":
        """The same steps between observations, with no memory."""
        return self if self._bare is None else self._bare

    @property
    def data(self) -> Transitions[np.ndarray]:
        data = columns(self._records[: self._size])
        return data._replace(state=self._show(data.state), next_state=self._show(data.next_state))

    @property
    def last_state(self) -> np.ndarray:
        """Where the latest step led."""
        return self._show(self._records["next_state"])[self._size - 1]

    def _show(self, stored: np.ndarray) -> Any:
        return self._album.show(stored, self.history.tail) if self._album else stored

    def extend(self, records: np.ndarray) -> None:
        self.checksum = zlib.crc32(records.view(np.uint8).data, self.checksum)
        if self._album:
            data = columns(records)
            last = self._album.keep(data.state, data.next_state, data.first)[:, None]
            records = pack(data._replace(state=last - 1, next_state=last), self._records.dtype)
        self._append(records)

    def remembering(self, history: History) -> "Replay":
        """The same steps between longer states. It shares the frames."""
        longer = Replay(history, self) if history.depth else self
        longer.catch_up()
        return longer

    def catch_up(self) -> None:
        """Take in what has been added to `bare`."""
        if new := len(self.bare) - len(self):
            recent = self.bare._records[: len(self.bare)][-new - self.history.depth :]
            self._append(pack(self.history.widen(columns(recent)), self._records.dtype)[-new:])

    def _append(self, records: np.ndarray) -> None:
        size = self._size + len(records)
        self._records = with_room(self._records, self._size, size)
        self._records[self._size : size] = records
        self._size = size
