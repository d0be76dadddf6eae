"""Transitions as a Minari dataset. Nothing is downloaded, and no environment is made."""

import json
import warnings
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from worldmodel.core.spaces import Spaces
from worldmodel.core.transitions import Transitions
from worldmodel.data.arrays import flatten, from_arrays
from worldmodel.data.columns import Table
from worldmodel.errors import DataError, import_extra

PREFIX = "minari:"


def dataset_path(dataset_id: str) -> Path:
    """Where Minari keeps the dataset on this machine."""
    try:
        import_extra("minari.dataset.minari_dataset", "minari").parse_dataset_id(dataset_id)
    except (TypeError, ValueError) as error:
        raise DataError(f"{dataset_id!r} is no Minari id, such as robot/walk-v0") from error
    return import_extra("minari.storage", "minari").get_dataset_path(dataset_id)


def is_dataset(folder: Path) -> bool:
    return (folder / "data" / "metadata.json").is_file()


def read_folder(folder: Path) -> Table:
    minari = import_extra("minari", "minari")
    try:
        metadata = json.loads((folder / "data" / "metadata.json").read_bytes())
        if not {"observation_space", "action_space"} <= set(metadata):
            # Minari would find them by importing whatever the dataset names.
            raise ValueError("it lists no spaces. If you trust it, pass minari.load_dataset(...)")
        return read_dataset(minari.MinariDataset(folder / "data"))
    except (OSError, LookupError, TypeError, ValueError, AssertionError, ImportError) as error:
        raise DataError(f"cannot read the Minari dataset {folder}: {error}") from error


def read_dataset(dataset: Any) -> Table:
    """An episode has one more observation than it has steps, and so has its `action_mask`."""
    pieces = defaultdict(list)
    for episode in dataset.iterate_episodes():
        seen = {"observation": episode.observations}
        if "action_mask" in (episode.infos or {}):
            seen["action_mask"] = episode.infos["action_mask"]
        for role, value in seen.items():
            for name, column in flatten(role, value):
                pieces[name].append(column[:-1])
                pieces[f"next_{name}"].append(column[1:])
        steps = {
            "episode": np.full(len(episode.rewards), episode.id),
            "action": episode.actions,
            "reward": episode.rewards,
            "terminated": episode.terminations,
            "truncated": episode.truncations,
        }
        for role, value in steps.items():
            for name, column in flatten(role, value):
                pieces[name].append(column)
    columns = {name: np.concatenate(parts) for name, parts in pieces.items()}
    table = from_arrays(columns, Spaces.of(dataset))
    return replace(table, place="step {} of the dataset".format)


def write_dataset(dataset_id: str, data: Transitions[np.ndarray], spaces: Spaces) -> None:
    minari = import_extra("minari", "minari")
    starts, masked = np.flatnonzero(data.first), not (data.mask.all() and data.next_mask.all())
    episodes = []
    for rows in np.split(np.arange(len(data.first)), starts[1:]):
        part = data.map(lambda column, rows=rows: column[rows])  # type: ignore[misc]
        masks = np.concatenate([part.mask, part.next_mask[-1:]]).astype(np.int8)
        seen = np.concatenate([part.state, part.next_state[-1:]])
        buffer = minari.data_collector.EpisodeBuffer(
            observations=spaces.observations.batch(seen),
            actions=spaces.actions.batch(part.action),
            rewards=part.reward,
            terminations=part.terminated,
            truncations=part.truncated,
            infos={"action_mask": masks} if masked else {},
        )
        episodes.append(buffer)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # it asks for an author, a link and more
        minari.create_dataset_from_buffers(
            dataset_id,
            episodes,
            observation_space=spaces.observation_space,
            action_space=spaces.action_space,
            jpeg_encoding=False,
        )
