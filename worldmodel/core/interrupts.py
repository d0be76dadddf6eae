"""Ctrl-C that never falls between a real step and its saving."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class Shield:
    """Inside `with shield`, a first Ctrl-C waits until the block ends. A second one does not."""

    def __init__(self) -> None:
        self._up = self._pending = False

    def __enter__(self) -> None:
        self._up = True

    def __exit__(self, *error: object) -> None:
        self._up = False
        if self._pending:
            self._pending = False
            raise KeyboardInterrupt

    def _handle(self, *details: Any) -> None:
        if self._pending or not self._up:
            raise KeyboardInterrupt
        self._pending = True

    @contextmanager
    def installed(self) -> Iterator["Shield"]:
        """A handler that the user's program has set is left alone."""
        ours = (
            threading.current_thread() is threading.main_thread()
            and signal.getsignal(signal.SIGINT) is signal.default_int_handler
        )
        if ours:
            signal.signal(signal.SIGINT, self._handle)
        try:
            yield self
        finally:
            if ours:
                signal.signal(signal.SIGINT, signal.default_int_handler)
