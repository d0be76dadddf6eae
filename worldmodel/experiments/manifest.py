"""`study.json`: which of the runs in a folder make up its study. Others there are stale."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from worldmodel.errors import RunError
from worldmodel.experiments.folders import replacing
from worldmodel.experiments.settings import validate

MANIFEST = "study.json"
FINISHED = "finished.txt"
"""In a run's folder once it has ended, and says why it stopped."""
FORMAT = 1


@dataclass
class Entry:
    env: str
    agent: str
    seed: int
    folder: str
    target: float | None
    error: str | None = None


@dataclass
class Manifest:
    baseline: str
    runs: list[Entry]
    format: int = FORMAT

    def write(self, folder: Path) -> None:
        with replacing(folder / MANIFEST) as file:
            file.write(json.dumps(asdict(self), indent=1).encode())

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        try:
            manifest = validate(cls, json.loads((folder / MANIFEST).read_text("utf-8-sig")))
        except (OSError, ValueError, TypeError) as error:
            raise RunError(f"{folder / MANIFEST} is damaged or missing: {error}") from error
        if manifest.format > FORMAT:
            raise RunError(f"{folder} is from a newer version: upgrade worldmodel")
        return manifest
