"""Where jobs run. An executor yields each job as it ends, with its error or None."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait

import loky
import psutil
from loky.process_executor import TerminatedWorkerError

from worldmodel.errors import explain
from worldmodel.experiments.jobs import Job, perform

Outcomes = Generator[tuple[Job, str | None], None, None]
Executor = Callable[[Sequence[Job]], Outcomes]

ONE_THREAD = {
    f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA", "NUMEXPR")
} | {"VECLIB_MAXIMUM_THREADS": "1"}
WORKER_BYTES = 600e6
"""About what a worker holds once it has imported torch."""


def in_this_process(jobs: Sequence[Job]) -> Outcomes:
    for job in jobs:
        yield job, perform(job)


def in_pool(jobs: Sequence[Job], workers: int | None) -> Outcomes:
    """Each worker is a pool of its own, since a process that dies takes its whole pool down."""
    waiting = list(reversed(jobs))
    running: dict[Future, tuple[Job, loky.ProcessPoolExecutor]] = {}
    idle = [_worker() for _ in range(min(workers or _room_for_workers(), len(jobs)))]
    pools = list(idle)
    try:
        while waiting or running:
            while waiting and idle:
                job, pool = waiting.pop(), idle.pop()
                running[pool.submit(perform, job)] = job, pool
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                (job, pool), fault = running.pop(future), future.exception()
                if fault:
                    pools.append(pool := _worker())
                idle.append(pool)
                yield job, _explain_fault(fault) if fault else future.result()
    finally:
        for pool in pools:
            pool.shutdown(kill_workers=True)


def _worker() -> loky.ProcessPoolExecutor:
    # With a timeout, a worker does not outlive a parent that was killed.
    return loky.ProcessPoolExecutor(1, env=ONE_THREAD, timeout=60)


def _room_for_workers() -> int:
    return max(1, min(loky.cpu_count(), int(psutil.virtual_memory().available / WORKER_BYTES)))


def _explain_fault(fault: BaseException) -> str:
    if isinstance(fault, TerminatedWorkerError):
        return "its process died: it crashed, or was killed for lack of memory"
    return f"it could not be sent to another process, so try workers=0 ({explain(fault)})"
