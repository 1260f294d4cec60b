import contextlib
import importlib
import os
import signal
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from whymiss.errors import WhymissError

USAGE = "whymiss run [OPTIONS] -- PROGRAM [ARGUMENT...]"
_NEEDED_AT_THE_END = ("whymiss.pipeline.tabulate", "whymiss.report.summary")
_IMPORT_DELAY = 0.4  # seconds; any sooner, and imports take the GIL from the busy translator


def run(
    *command: str,
    machine: str | None = None,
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
    output
        Where to write the profile. The default is the next free PROGRAM.N.whymiss.
    force
        Replace the profile that is there.
    """
    from whymiss.machine import load_machine
    from whymiss.profile.destination import Destination
    from whymiss.report.progress import ProgressLine

    # Without --, the -o of `whymiss run cc main.c -o main` would pass for our own.
    if not command or tuple(sys.argv[-len(command) :]) != command:
        raise WhymissError(f"The program to run must come last; write `{USAGE}`.")
    simulated = load_machine(machine)
    destination = Destination.checked(command[0], output, force)

    with _without_blas_threads():
        from whymiss.pipeline.run import profile_command

    with ProgressLine() as line:
        with _importing_ahead():
            outcome = profile_command(list(command), simulated, line.count)
            # One Ctrl-C too many must not cost the user the profile.
            signal.signal(signal.SIGINT, signal.SIG_IGN)
        line.show("naming variables")

        from whymiss.pipeline.tabulate import tabulate
        from whymiss.profile.writer import write_profile

        runs = [tabulate(outcome)]
        path = destination.save(lambda directory: write_profile(directory, runs))

    from whymiss.report.summary import print_summary

    if sys.stderr:
        with contextlib.suppress(OSError):  # nobody is listening, but the status still matters
            print_summary(path, instead_of=output if output != path else None)
    return outcome.exit_status if outcome.exit_status >= 0 else 128 - outcome.exit_status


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
