"""A run on disk. docs/formats.md describes the files."""

import itertools
import json
import os
import re
import time
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, BinaryIO

import filelock
import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from worldmodel.errors import RunError
from worldmodel.experiments import curves
from worldmodel.experiments.settings import Settings, validate

FORMAT = 1
CONFIG, CURVE, AGENT = "config.json", "curve.csv", "agent.safetensors"
TRANSITIONS, LOGGED, LOCK = "transitions.bin", "logged.bin", ".lock"


@dataclass(frozen=True, kw_only=True)
class Config:
    format: int = FORMAT
    env: str
    """The environment's name, for people to read."""
    env_id: str | None
    """What the user typed to make it, if that was text."""
    settings: Settings
    """With `agent`, `target` and `device` resolved."""
    observation_space: dict[str, Any]
    action_space: dict[str, Any]
    versions: dict[str, str]

    def plain_env_id(self) -> str:
        """The id, unless making it would import a module or open a file that the folder names."""
        if self.env_id is None:
            raise RunError(f"the run was not started from an id, so pass its env ({self.env})")
        if ":" in self.env_id:
            raise RunError(f"making {self.env_id!r} imports code: if you trust it, pass it as env")
        return self.env_id


class RunFolder:
    """Anyone may read it. Writing takes its lock."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().absolute()
        self._journal: BinaryIO | None = None
        self._lock = filelock.FileLock(self.path / LOCK, timeout=0, thread_local=False)
        self._synced = time.monotonic()

    @classmethod
    def create(cls, path: str | os.PathLike[str] | None, config: Config) -> "RunFolder":
        """A new, locked run: at `path`, or else under a fresh name in `runs/`."""
        folder = cls(_fresh_path(config) if path is None else path)
        with folder._writing():
            folder.path.mkdir(parents=True, exist_ok=True)
            folder._refuse_if_used()
            folder.lock()
            folder._refuse_if_used()
        folder.write_config(config)
        return folder

    def _refuse_if_used(self) -> None:
        if {file.name for file in self.path.iterdir()} - {LOCK, f"{CONFIG}.new"}:
            self.close()
            raise RunError(f"{self.path} is not empty: choose another folder, or resume that run")

    def lock(self) -> None:
        try:
            with self._writing():
                self._lock.acquire()
        except RunError as error:
            if isinstance(error.__cause__, filelock.Timeout):
                raise RunError(f"{self.path} is being written by another process") from None
            raise

    def close(self) -> None:
        if self._journal:
            self._journal.close()
            self._journal = None
        self._lock.release()

    @contextmanager
    def reading(self, name: str) -> Iterator[Path]:
        """Whatever goes wrong in making sense of a file is reported as damage to it."""
        try:
            yield self.path / name
        except (
            OSError,
            ValueError,
            LookupError,
            TypeError,
            AttributeError,
            SafetensorError,
        ) as error:
            raise RunError(f"{self.path / name} is damaged or missing: {error}") from error

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise RunError(f"cannot write to {self.path}: {error.strerror}") from error

    def _replace(self, name: str, content: bytes) -> None:
        """A reader, or a crash, sees the old file or the new one, and never half of either."""
        draft = self.path / f"{name}.new"
        with self._writing():
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self.path / name)

    def write_config(self, config: Config) -> None:
        self._replace(CONFIG, json.dumps(asdict(config), indent=2, default=repr).encode())

    def read_config(self) -> Config:
        if not (self.path / CONFIG).is_file():
            raise RunError(f"{self.path} is not a run: it has no {CONFIG}")
        with self.reading(CONFIG) as file:
            values = json.loads(file.read_text("utf-8-sig"))
            if values["format"] > FORMAT:
                raise RunError(
                    f"{self.path} has format {values['format']}, and this version of worldmodel "
                    f"reads up to {FORMAT}: upgrade worldmodel"
                )
            return validate(Config, values)

    def write_curve(self, curve: Sequence[curves.Point]) -> None:
        self._replace(CURVE, curves.to_csv(curve).encode())

    def read_curve(self) -> list[curves.Point]:
        with self.reading(CURVE) as file:
            return curves.from_csv(file.read_text("utf-8-sig")) if file.exists() else []

    def write_logged(self, records: np.ndarray) -> None:
        self._replace(LOGGED, records.tobytes())

    def append(self, record: np.ndarray) -> None:
        """Hand one transition to the system at once, and to the disk within a second."""
        with self._writing():
            if self._journal is None:
                self._journal = (self.path / TRANSITIONS).open("ab", buffering=0)
                size = self._journal.tell()
                self._journal.truncate(size - size % record.itemsize)  # torn by a crash
            content = record.tobytes()
            while content:
                content = content[self._journal.write(content) :]
            if time.monotonic() > self._synced + 1:
                self._sync()

    def _sync(self) -> None:
        if self._journal:
            os.fsync(self._journal.fileno())
        self._synced = time.monotonic()

    def read_records(self, name: str, kind: np.dtype) -> np.ndarray:
        with self.reading(name) as file:
            return np.fromfile(file, kind) if file.exists() else np.zeros(0, kind)

    def write_checkpoint(self, arrays: Mapping[str, np.ndarray]) -> None:
        with self._writing():
            self._sync()  # a checkpoint must never be ahead of its transitions
        whole = {name: np.array(array, order="C") for name, array in arrays.items()}
        self._replace(AGENT, safetensors.numpy.save({**whole, "checksum": _checksum(whole)}))

    def read_checkpoint(self) -> dict[str, np.ndarray] | None:
        with self.reading(AGENT) as file:
            if not file.exists() and not (self.path / CURVE).exists():
                return None  # stopped within its first round
            arrays = safetensors.numpy.load(file.read_bytes())
            if arrays.pop("checksum") != _checksum(arrays):
                raise ValueError("its checksum does not match")
            return arrays


def _checksum(arrays: Mapping[str, np.ndarray]) -> np.ndarray:
    return np.array(sum(zlib.crc32(array.tobytes()) for array in arrays.values()))


def slug(text: str) -> str:
    """Text that is safe as the name of one folder."""
    return re.sub(r"[^\w+.-]+", "-", text).strip(".-")[:80] or "run"


def _fresh_path(config: Config) -> Path:
    stem = slug(f"{config.env}-{config.settings.agent}") + f"-seed{config.settings.seed}"
    for number in itertools.count(1):
        path = Path("runs", stem if number == 1 else f"{stem}-{number}")
        try:
            path.mkdir(parents=True)
        except FileExistsError:
            continue
        except OSError as error:
            raise RunError(f"cannot make {path.absolute()}: {error.strerror}") from error
        break
    return path
