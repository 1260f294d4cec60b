"""The command line. Each command imports what it needs when it runs, to keep start-up short."""

import gc
import os
import signal
import sys
from typing import NoReturn

from whymiss.cli.plain import run_plainly
from whymiss.cli.shortages import meet_limits, shortage_behind
from whymiss.errors import WhymissError
from whymiss.text import printable

YOUNG_OBJECTS = 4_000_000  # translations and debug info make many objects and little garbage


def main() -> NoReturn:
    # Ctrl-C ends us outright: after a KeyboardInterrupt, DuckDB waits for its query to finish.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    gc.set_threshold(YOUNG_OBJECTS)
    try:
        status = status_of(sys.argv[1:])
        if sys.stdout:
            sys.stdout.flush()
    except BrokenPipeError:  # as in `whymiss query ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        status = 128 + signal.SIGPIPE
    gc.freeze()  # spares the interpreter a last collection over every library's objects
    sys.exit(status)


def status_of(arguments: list[str]) -> int:
    try:
        return _run(arguments)
    except WhymissError as error:
        return _refuse(error)
    except Exception as error:
        if shortage := shortage_behind(error):
            return _refuse(shortage)
        raise


def _run(arguments: list[str]) -> int:
    if arguments:
        meet_limits(arguments[0])
    if (status := run_plainly(arguments)) is not None:
        return status
    from whymiss.cli.commands import dispatch

    return dispatch(arguments)


def _refuse(error: WhymissError) -> int:
    if sys.stderr:
        print(f"whymiss: {printable(str(error))}", file=sys.stderr)
        for note in getattr(error, "__notes__", ()):
            print(note, file=sys.stderr)
    return error.exit_status
