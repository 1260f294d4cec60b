import contextlib
import importlib
import os
import signal
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter, validators

from whymiss.errors import WhymissError
from whymiss.mpi import MAX_RANKS, Rank, find_rank

if TYPE_CHECKING:
    from whymiss.machine import Machine
    from whymiss.profile.destination import Destination

USAGE = "whymiss run [OPTIONS] -- PROGRAM [ARGUMENT...]"
_NEEDED_AT_THE_END = ("whymiss.pipeline.tabulate", "whymiss.report.summary")
_IMPORT_DELAY = 0.4  # seconds; any sooner, and imports take the GIL from the busy translator
_GRACE = 10  # seconds that a rank which failed waits for the others
_LARGEST_SECTION = 1 << 30
_CPU_COUNT = validators.Number(gte=1, lte=8192)
_RANK_COUNT = validators.Number(gte=1, lte=MAX_RANKS)


def run(
    *command: str,
    machine: str | None = None,
    threads: Annotated[int | None, Parameter(validator=_CPU_COUNT)] = None,
    bind: str = "compact",
    section_size: str = "64",
    ranks_per_machine: Annotated[int | None, Parameter(validator=_RANK_COUNT)] = None,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    force: bool = False,
) -> int:
    """Run a program on a simulated machine and name the variables behind its misses.

    Parameters
    ----------
    command
        The program and its arguments, after `--`.
    machine
        A preset's name, a TOML file or an hwloc XML file. The default is this computer.
    threads
        Show the program this many CPUs, and set OMP_NUM_THREADS.
    bind
        Where threads go: compact, spread, or a list of CPUs such as 0,2,4-7.
    section_size
        The bytes in each part of a page that is counted apart when several nodes use the page.
    ranks_per_machine
        How many MPI ranks share the machine; 1 gives each all of it. The default is the number
        that mpirun or srun has started on this computer.
    output
        Where to write the profile. The default is the next free PROGRAM.N.whymiss.
    force
        Replace the profile that is there.
    """
    from whymiss.machine import load_machine
    from whymiss.profile.destination import Destination
    from whymiss.profile.ranks import RankDestination
    from whymiss.report.progress import ProgressLine

    # Without --, the -o of `whymiss run cc main.c -o main` would pass for our own.
    if not command or tuple(sys.argv[-len(command) :]) != command:
        raise WhymissError(f"The program to run must come last; write `{USAGE}`.")
    rank = find_rank()
    simulated, notes = _share(load_machine(machine), rank, ranks_per_machine)
    section_bytes = _section_bytes(section_size)
    destination = (
        RankDestination.checked(command[0], output, force, rank=rank)
        if rank
        else Destination.checked(command[0], output, force)
    )

    with _without_blas_threads():
        from whymiss.pipeline.run import profile_command

    with ProgressLine() as line:
        with _importing_ahead():
            outcome = profile_command(
                list(command),
                simulated,
                line.count,
                threads=threads,
                bind=bind,
                section_size=section_bytes,
                tell=line.say,
            )
            # One Ctrl-C too many must not cost the user the profile, nor a batch system's warning.
            for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
                signal.signal(number, signal.SIG_IGN)
        line.show("naming variables")

        from whymiss.pipeline.tabulate import tabulate
        from whymiss.profile.writer import write_profile

        outcome.notes[:0] = notes
        runs = [tabulate(outcome, rank)]
        path = destination.save(lambda directory: write_profile(directory, runs))

    if sys.stderr:
        with contextlib.suppress(OSError):  # nobody is listening, but the status still matters
            _conclude(destination, path, failed=outcome.exit_status != 0)
    return outcome.exit_status if outcome.exit_status >= 0 else 128 - outcome.exit_status


def _share(machine: "Machine", rank: Rank | None, ranks: int | None) -> tuple["Machine", list[str]]:
    """This process's part of the machine, and what the user should know of it."""
    if rank and not ranks and not (ranks := rank.on_host):
        return machine, [
            "Each rank has the whole machine, since the launcher did not say how many share it; "
            "give --ranks-per-machine."
        ]
    if not ranks or ranks == 1:
        return machine, []
    share = machine.share(ranks)
    return share, [f"{share.sources[-1]} --ranks-per-machine 1 gives each rank all of it."]


def _section_bytes(text: str) -> int:
    from whymiss.machine.units import parse_size

    with contextlib.suppress(ValueError):
        size = parse_size(text)
        if size.bit_count() == 1 and size <= _LARGEST_SECTION:
            return size
    raise WhymissError(f"--section-size is {text!r:.40}; give a power of two up to 1 GiB.")


def _conclude(destination: "Destination", path: Path, failed: bool) -> None:
    from whymiss.profile.ranks import RankDestination
    from whymiss.report.summary import print_first_rank, print_summary

    instead_of = destination.path if destination.path != path else None
    if not isinstance(destination, RankDestination):
        print_summary(path, instead_of)
        return
    is_first = destination.is_first(path)
    if destination.is_last(path):
        print_summary(path, instead_of)
    elif is_first:
        print_first_rank(path, destination.rank)
    if failed:  # once one rank exits with an error, mpirun kills those that are still saving
        destination.await_others(path, _GRACE)


@contextlib.contextmanager
def _without_blas_threads() -> Iterator[None]:
    """Importing NumPy starts a pool of threads, which spin on cores that the program needs."""
    name = "OPENBLAS_NUM_THREADS"
    previous = os.environ.get(name)
    os.environ[name] = "1"
    try:
        yield
    finally:
        if previous is None:
            del os.environ[name]
        else:
            os.environ[name] = previous


@contextlib.contextmanager
def _importing_ahead() -> Iterator[None]:
    importer = threading.Timer(_IMPORT_DELAY, _import_ahead)
    importer.start()
    try:
        yield
    finally:
        importer.cancel()
        importer.join()


def _import_ahead() -> None:
    for module in _NEEDED_AT_THE_END:
        importlib.import_module(module)
    importlib.import_module("whymiss.profile.database").connect().close()
