"""A run on disk. docs/formats.md describes the files."""

import csv
import itertools
import json
import os
import re
import time
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import BinaryIO, NamedTuple

import filelock
import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from worldmodel.core.spaces import Spaces, rebuild
from worldmodel.core.transitions import columns, record_type
from worldmodel.data.faults import first_fault
from worldmodel.errors import EnvError, RunError
from worldmodel.experiments import curves
from worldmodel.experiments.config import FORMAT, Config
from worldmodel.experiments.settings import validate

CONFIG, CURVE, AGENT = "config.json", "curve.csv", "agent.safetensors"
TRANSITIONS, LOGGED, LOCK = "transitions.bin", "logged.bin", ".lock"

Folder = str | os.PathLike[str]

_DAMAGE = (
    OSError,
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    AssertionError,
    OverflowError,
    MemoryError,
    RecursionError,
    EnvError,
    SafetensorError,
    csv.Error,
)


class Saved(NamedTuple):
    """What a folder holds, checked against itself."""

    config: Config
    spaces: Spaces
    records: np.ndarray
    """Every transition, logged ones first."""
    covered: int
    """How many of them the checkpoint has seen."""
    checkpoint: dict[str, np.ndarray] | None


class RunFolder:
    """Anyone may read it. Writing takes its lock."""

    def __init__(self, path: Folder) -> None:
        self.path = Path(path).expanduser().absolute()
        self._journal: BinaryIO | None = None
        self._lock = filelock.FileLock(self.path / LOCK, timeout=0, thread_local=False)
        self._synced = time.monotonic()

    @classmethod
    def create(cls, path: Folder | None, config: Config, logged: np.ndarray) -> "RunFolder":
        """A new, locked run: at `path`, or else under a fresh name in `runs/`."""
        folder = cls(_fresh_path(config) if path is None else path)
        try:
            with folder._writing():
                folder.path.mkdir(parents=True, exist_ok=True)
                folder._refuse_if_used()
                folder.lock()
                folder._refuse_if_used()
            if len(logged):
                folder._replace(LOGGED, logged.tobytes())
            folder.write_config(config)  # last: this is what makes it a run
        except BaseException:
            folder.close()
            raise
        return folder

    def _refuse_if_used(self) -> None:
        if {file.name for file in self.path.iterdir()} - {LOCK, f"{CONFIG}.new"}:
            raise RunError(f"{self.path} is not empty: choose another folder, or resume that run")

    def lock(self, gathered: np.ndarray | None = None) -> None:
        """Take the folder for writing, unless it has gained steps since `gathered` was read."""
        journal = self.path / TRANSITIONS
        with self._writing(), suppress(filelock.Timeout):
            self._lock.acquire()
            size = journal.stat().st_size if journal.exists() else 0
            if gathered is None or size // gathered.itemsize == len(gathered):
                return
            self._lock.release()
        raise RunError(f"{self.path} is being written by another process")

    @property
    def is_locked(self) -> bool:
        return self._lock.is_locked

    @property
    def has_checkpoint(self) -> bool:
        return (self.path / AGENT).exists()

    def close(self) -> None:
        self._close_journal()
        self._lock.release()

    def _close_journal(self) -> None:
        if self._journal:
            self._journal.close()
            self._journal = None

    @contextmanager
    def reading(self, name: str) -> Iterator[Path]:
        """Whatever goes wrong in making sense of a file is reported as damage to it."""
        try:
            yield self.path / name
        except _DAMAGE as error:
            raise RunError(f"{self.path / name} is damaged or missing: {error}") from error

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self._unwritable(error) from error

    def _unwritable(self, error: OSError) -> RunError:
        return RunError(f"cannot write to {self.path}: {error.strerror}")

    def _replace(self, name: str, content: bytes) -> None:
        with self._writing(), replacing(self.path / name) as file:
            file.write(content)

    def write_config(self, config: Config) -> None:
        self._replace(CONFIG, json.dumps(asdict(config), indent=2).encode())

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

    def append(self, record: np.ndarray) -> None:
        """Hand one transition to the system at once, and to the disk about once a second."""
        try:
            if self._journal is None:
                self._journal = (self.path / TRANSITIONS).open("ab", buffering=0)
                size = self._journal.tell()
                self._journal.truncate(size - size % record.itemsize)  # torn by a crash
            content = record.tobytes()
            while content:
                content = content[self._journal.write(content) :]
        except OSError as error:
            self._close_journal()  # so that the next try starts on a whole record
            raise self._unwritable(error) from error
        if time.monotonic() > self._synced + 1:
            self._sync()

    def _sync(self) -> None:
        if self._journal:
            with self._writing():
                os.fsync(self._journal.fileno())
        self._synced = time.monotonic()

    def write_checkpoint(self, arrays: Mapping[str, np.ndarray], records: int, crc: int) -> None:
        """Save what was learned from the first `records` transitions, whose checksum is `crc`."""
        self._sync()  # a checkpoint must never be ahead of its transitions
        seen = {"records": records, "records_checksum": crc}
        whole = {name: np.array(array, order="C") for name, array in {**arrays, **seen}.items()}
        self._replace(AGENT, safetensors.numpy.save({**whole, "checksum": _checksum(whole)}))

    def read(self) -> Saved:
        """The checkpoint is read before the transitions, so a run may be writing meanwhile."""
        config, checkpoint = self.read_config(), self._read_checkpoint()
        with self.reading(CONFIG):
            spaces = Spaces(rebuild(config.observation_space), rebuild(config.action_space))
            logged = self._read_records(LOGGED, spaces)
        records = self._read_records(TRANSITIONS, spaces)
        if len(logged):
            records = np.frombuffer(logged.tobytes() + records.tobytes(), logged.dtype)
        covered, whole = 0, len(logged) == config.logged
        if checkpoint is not None:
            with self.reading(AGENT):
                covered, checksum = int(checkpoint["records"]), checkpoint["records_checksum"]
                whole &= bool(_crc(records[:covered]) == checksum)
        if not whole:
            raise RunError(f"the transitions in {self.path} are damaged or missing")
        return Saved(config, spaces, records, covered, checkpoint)

    def _read_records(self, name: str, spaces: Spaces) -> np.ndarray:
        kind = record_type(spaces.observations.layout, spaces.actions.layout)
        with self.reading(name) as file:
            count = file.stat().st_size // kind.itemsize if file.exists() else 0
            # Mapped, so that a long run of pictures is not held twice while it loads.
            records = np.asarray(np.memmap(file, kind, "r", shape=count) if count else [], kind)
            if fault := first_fault(columns(records), spaces):
                raise ValueError(f"in transition {fault.row + 1}, {fault.cause}")
            return records

    def _read_checkpoint(self) -> dict[str, np.ndarray] | None:
        with self.reading(AGENT) as file:
            if not (self.path / CURVE).exists() and not file.exists():
                return None  # stopped within its first round
            arrays = safetensors.numpy.load(file.read_bytes())
            if arrays.pop("checksum") != _checksum(arrays):
                raise ValueError("its checksum does not match")
            return arrays


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A reader, or a crash, sees the old file or the new one, and never half of either."""
    draft = path.with_name(f"{path.name}.new")
    draft.unlink(missing_ok=True)  # in a stranger's folder it could be a link to anywhere
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise


def _crc(array: np.ndarray) -> int:
    return zlib.crc32(array.reshape(-1).view(np.uint8).data)


def _checksum(arrays: Mapping[str, np.ndarray]) -> np.ndarray:
    return np.array(sum(map(_crc, arrays.values())))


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
