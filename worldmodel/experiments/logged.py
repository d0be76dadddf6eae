"""Transitions into a run from whatever names them, and out of a run again."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from worldmodel.core import transitions
from worldmodel.core.spaces import Spaces
from worldmodel.data import minari_datasets
from worldmodel.data.arrays import from_arrays, read_npz, to_arrays, write_npz
from worldmodel.data.columns import Roles, Table
from worldmodel.data.csv_files import read_csv, write_csv
from worldmodel.data.records import to_records
from worldmodel.errors import DataError, SettingsError
from worldmodel.experiments.folders import CONFIG, Folder, RunFolder, replacing

DataSource = Folder | Mapping[str, Any] | Any
"""A file, a folder or `minari:ID`; arrays by name, a data frame, a Minari dataset or a `Run`."""

WRITERS = {".csv": write_csv, ".npz": write_npz}


def read_data(
    source: DataSource | None,
    columns: Roles | None,
    observation_space: gym.Space | None,
    action_space: gym.Space | None,
) -> tuple[Spaces, np.ndarray]:
    """The spaces and the records. Without a source there are no records."""
    if source is not None:
        table = _table(source, columns or {})
        return to_records(table, columns or {}, observation_space, action_space)
    if columns:
        raise SettingsError("columns describes data, and there is none")
    spaces = Spaces(observation_space, action_space)
    kind = transitions.record_type(spaces.observations.layout, spaces.actions.layout)
    return spaces, np.zeros(0, kind)


def _table(source: Any, columns: Roles) -> Table:
    if isinstance(source, str | os.PathLike):
        return _table_at(os.fspath(source), columns)
    if hasattr(source, "keys"):
        return from_arrays(source)
    if hasattr(source, "iterate_episodes"):
        return minari_datasets.read_dataset(source)
    if hasattr(source, "to_arrays"):
        return from_arrays(source.to_arrays(), source.spaces)
    raise DataError(
        "data is a path, a dict of arrays, a Minari dataset or a run, "
        f"not a {type(source).__name__}"
    )


def _table_at(name: str, columns: Roles) -> Table:
    path = _path(name)
    if minari_datasets.is_dataset(path):
        return minari_datasets.read_folder(path)
    if (path / CONFIG).is_file():
        saved = RunFolder(path).read()
        arrays = to_arrays(transitions.columns(saved.records), saved.spaces)
        return from_arrays(arrays, saved.spaces)
    if path.is_dir():
        raise DataError(f"{path} is neither a run nor a Minari dataset")
    if not path.exists():
        raise DataError(f"there is no {path}. A Minari dataset is minari:ID, once it is downloaded")
    return read_npz(path) if path.suffix.lower() == ".npz" else read_csv(path, columns)


def _path(name: str) -> Path:
    if name.startswith(minari_datasets.PREFIX):
        return minari_datasets.dataset_path(name.removeprefix(minari_datasets.PREFIX))
    return Path(name).expanduser()


def export(folder: Folder, destination: Folder) -> Path:
    """Write a run's transitions to a `.csv` or `.npz` file, or to `minari:ID`. Returns where."""
    name, saved = os.fspath(destination), RunFolder(folder).read()
    path, data = _path(name), transitions.columns(saved.records)
    if not len(saved.records):
        raise DataError(f"{folder} holds no transition")
    if path.exists():
        raise DataError(f"{path} exists: choose another name")
    try:
        if name.startswith(minari_datasets.PREFIX):
            dataset_id = name.removeprefix(minari_datasets.PREFIX)
            minari_datasets.write_dataset(dataset_id, data, saved.spaces)
        elif write := WRITERS.get(path.suffix.lower()):
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as file:
                write(file, data, saved.spaces)
        else:
            raise DataError(f"{name} must end in {' or '.join(WRITERS)}, or be minari:ID")
    except OSError as error:
        raise DataError(f"cannot write {path}: {error.strerror or error}") from error
    return path
