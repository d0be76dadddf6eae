"""The executor for a Ray cluster. Runs travel as their files, so no disk need be shared."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from worldmodel.errors import SettingsError, explain
from worldmodel.experiments.executors import Outcomes
from worldmodel.experiments.folders import LOCK, replacing
from worldmodel.experiments.jobs import Job, perform
from worldmodel.experiments.manifest import FINISHED

Files = dict[str, bytes]

RETRIES = 3
"""How often a run starts again after its worker or its node has died."""


def on_ray(jobs: Sequence[Job], address: str) -> Outcomes:
    """A connection that the program has already made is used, and left open."""
    import ray

    if not jobs:
        return
    if ours := not ray.is_initialized():
        try:
            ray.init(address)
        except (ConnectionError, ValueError) as error:
            raise SettingsError(f"cannot reach Ray at {address}: {error}") from error
    away, running = ray.remote(num_cpus=1, max_retries=RETRIES)(_perform_away), {}
    try:
        for job in jobs:
            try:
                running[away.remote(job, _pack(job.folder))] = job
            except TypeError as fault:
                yield job, f"it could not be sent to Ray ({fault})"
        while running:
            [done], _ = ray.wait(list(running))
            job = running.pop(done)
            try:
                failure, files = ray.get(done)
            except ray.exceptions.RayError as fault:
                failure, files = explain(fault), {}
            _unpack(files, job.folder)
            yield job, failure
    finally:
        for task in running:
            ray.cancel(task, force=True)
        if ours:
            ray.shutdown()


def _perform_away(job: Job, so_far: Files) -> tuple[str | None, Files]:
    with TemporaryDirectory() as scratch:
        folder = Path(scratch, job.folder.name)
        _unpack(so_far, folder)
        return perform(replace(job, folder=folder)), _pack(folder)


def _pack(folder: Path) -> Files:
    files = [file for file in folder.rglob("*") if file.is_file() and file.name != LOCK]
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def _unpack(files: Files, folder: Path) -> None:
    # A run counts as finished only once all the rest of it is there.
    for name in sorted(files, key=lambda name: name == FINISHED):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with replacing(folder / name) as file:
            file.write(files[name])
