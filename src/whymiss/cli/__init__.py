"""The command line. Each command imports what it needs when it runs, to keep start-up short."""

import gc
import os
import signal
import sys
from typing import NoReturn

from cyclopts import App, CycloptsError, Parameter

from whymiss.cli import (
    balance,
    completion,
    diff,
    doctor,
    export,
    import_,
    include,
    machine,
    project,
    query,
    record,
    replay,
    report,
    run,
    sample,
    sweep,
)
from whymiss.errors import WhymissError
from whymiss.report.text import printable

YOUNG_OBJECTS = 200_000  # translations and debug info make many objects and little garbage

app = App(
    name="whymiss",
    help="Names the variables behind a program's cache misses.",
    help_format="markdown",
    default_parameter=Parameter(negative=()),
    result_action="return_int_as_exit_code_else_zero",
)
app.command(run.run, usage=f"Usage: {run.USAGE}")
app.command(record.record, usage=f"Usage: {record.USAGE}")
app.command(replay.replay)
app.command(sample.sample, usage=f"Usage: {sample.USAGE}")
app.command(balance.balance, usage=f"Usage: {balance.USAGE}")
app.command(import_.import_, name="import")
app.command(sweep.sweep)
app.command(export.export)
app.command(report.report)
app.command(query.query)
app.command(diff.diff)
app.command(project.project)
app.command(machine.app)
app.command(doctor.doctor)
app.command(include.include)
app.command(completion.completion)


def main() -> NoReturn:
    # Ctrl-C ends us outright: after a KeyboardInterrupt, DuckDB waits for its query to finish.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    gc.set_threshold(YOUNG_OBJECTS)
    try:
        status = app(print_error=False, exit_on_error=False)
        if sys.stdout:
            sys.stdout.flush()
    except CycloptsError as error:
        status = _refuse(_misuse(error))
    except WhymissError as error:
        status = _refuse(error)
    except BrokenPipeError:  # as in `whymiss query ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        status = 128 + signal.SIGPIPE
    gc.freeze()  # spares the interpreter a last collection over every library's objects
    sys.exit(status)


def _misuse(error: CycloptsError) -> WhymissError:
    cause = " ".join(str(error).split()).rstrip(".?")
    command = ["whymiss", *(error.command_chain or ())]
    usage = {
        "run": run.USAGE,
        "record": record.USAGE,
        "sample": sample.USAGE,
        "balance": balance.USAGE,
    }.get(command[-1])
    remedy = f"write `{usage}`" if usage else f"see `{' '.join(command)} --help`"
    return WhymissError(f"{cause}; {remedy}.")


def _refuse(error: WhymissError) -> int:
    if sys.stderr:
        print(f"whymiss: {printable(str(error))}", file=sys.stderr)
        for note in getattr(error, "__notes__", ()):
            print(note, file=sys.stderr)
    return error.exit_status
