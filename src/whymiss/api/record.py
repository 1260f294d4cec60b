"""Runs a program and keeps its accesses."""

import contextlib
import os
from dataclasses import dataclass
from pathlib import Path

from whymiss.api.arguments import (
    Command,
    Name,
    Size,
    command_words,
    load_machines,
    model_of,
    optional_path,
    texts,
)
from whymiss.api.controls import Names, read_controls
from whymiss.api.observer import Observer
from whymiss.errors import WhymissError
from whymiss.kernel.processor import require_x86
from whymiss.mpi import find_rank

_SMALLEST_LIMIT = 64 << 10


@dataclass(frozen=True)
class Trace:
    """A recording. It can stand wherever its path can."""

    path: Path
    exit_status: int | None  # negative for a signal
    accesses: int  # that the program made
    stopped: str | None  # why the trace ends before the program did

    def __fspath__(self) -> str:
        return os.fspath(self.path)


def record(
    command: Command,
    *,
    threads: int | None = None,
    machine: Name | None = None,
    max_size: Size | None = None,
    only_in: Names = (),
    skip: int | str | None = None,
    start_paused: bool = False,
    allocator: Names = (),
    replace: Names = (),
    values: Names = (),
    stack_pointers: Names = (),
    arguments: Names = (),
    output: Name | None = None,
    force: bool = False,
    observer: Observer | None = None,
) -> Trace:
    """Records a program, given with its arguments. The options are those of `whymiss record`."""
    require_x86("record")
    words, observer = command_words(command), observer or Observer()
    rank, limit = find_rank(), _limit(max_size)
    controls = read_controls(
        only_in, skip, start_paused, allocator, replace, values, stack_pointers, arguments
    )
    model = model_of(load_machines(texts(machine))[0], rank)

    from whymiss.pipeline.record import record_command
    from whymiss.trace.destination import TraceFile
    from whymiss.trace.recording import Beginning

    file = TraceFile(words[0], optional_path(output), force, rank)
    beginning = Beginning(words, threads, rank, controls)
    with observer._interruptions():
        recorded = record_command(beginning, model, file, limit, observer.count, observer.say)
    assert file.path  # even a program without accesses leaves a trace
    observer._recorded(file.path, recorded, rank)
    status = recorded.ending.exit_status
    return Trace(file.path.absolute(), status, recorded.accesses, recorded.stopped)


def _limit(given: Size | None) -> int | None:
    from whymiss.machine.units import parse_size

    if given is None:
        return None
    with contextlib.suppress(ValueError):
        if (size := parse_size(str(given))) >= _SMALLEST_LIMIT:
            return size
    raise WhymissError(f"--max-size is {given!r:.40}; give a size of 64 KiB or more, such as 2GiB.")
