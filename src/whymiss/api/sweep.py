"""Replays a trace while figures of the machine vary."""

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from whymiss.api.arguments import model_of
from whymiss.errors import WhymissError
from whymiss.machine import load_machine
from whymiss.mpi import find_rank
from whymiss.pipeline.binding import cpu_order
from whymiss.profile.destination import Destination
from whymiss.profile.writer import write_profile
from whymiss.sweep.curves import run_sweep
from whymiss.sweep.parameters import parse_points
from whymiss.sweep.workers import local_workers, mpi_workers
from whymiss.trace.recording import ranks_of


class Swept(NamedTuple):
    path: Path
    instead_of: Path | None  # where the profile was meant to go, if not there


def sweep(
    trace: Path,
    *,
    vary: list[str] | None,
    machine: str | None,
    bind: str,
    ranks_per_machine: int | None,
    prefetch: bool,
    jobs: int | None,
    output: Path | None,
    force: bool,
    progress: Callable[[int, int], None],
) -> Swept | None:
    """None on the ranks that only replay. `progress` hears of the points done, and of all."""
    with contextlib.ExitStack() as stack:
        rank = find_rank()
        ranks = rank and stack.enter_context(mpi_workers(rank))
        if rank and not ranks:
            return None
        if not vary:
            raise WhymissError("Nothing is to vary; add for instance --vary l2.size=256K..8M.")
        if trace.exists() and not trace.is_file():
            raise WhymissError(f"{trace} is not a file; a sweep reads its trace at every point.")
        [recorded_rank] = ranks_of([trace])
        model = model_of(load_machine(machine), recorded_rank, ranks_per_machine, bind)
        cpu_order(model.machine, bind)  # refuses a bad one before any worker starts
        points = parse_points(vary, model.machine, prefetch)
        destination = Destination.checked(trace.stem, output, force)
        executor = ranks or stack.enter_context(local_workers(jobs, len(points) + 1))
        run = run_sweep(
            trace.absolute() if ranks else trace,
            model,
            points,
            executor,
            lambda done: progress(done, len(points)),
        )
    path = destination.save(lambda directory: write_profile(directory, [run]))
    return Swept(path, destination.path if destination.path != path else None)
