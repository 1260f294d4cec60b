import contextlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter, validators

from whymiss.errors import WhymissError

Number = Annotated[int | None, Parameter(validator=validators.Number(gte=0, lt=1 << 32))]
Write = Callable[[bytes], object]


def export(
    source: Path,
    /,
    *,
    output: Annotated[str, Parameter(name=["--output", "-o"], allow_leading_hyphen=True)],
    format: Literal["din", "xdin", "callgrind"] | None = None,
    process: Number = None,
    thread: Number = None,
    machine: str | None = None,
    variables: bool = False,
    force: bool = False,
) -> None:
    """Write a trace for Dinero and other simulators, or a profile for KCachegrind.

    Parameters
    ----------
    source
        A file that `whymiss replay` can read, or a profile.
    output
        The file to write, or - for stdout. It is compressed if it ends in .gz, .bz2, .xz or .zst.
    format
        A profile is written as callgrind. A trace is written as din, or as extended din, which has
        sizes; the default is xdin if the name has .xdin.
    process
        Write only this process, numbered as in a profile.
    thread
        Write only the threads with this number.
    machine
        Which of a profile's machines to write. The default is the first.
    variables
        Divide each function of a profile by variable, as in `relax [grid]`.
    force
        Replace the file that is there.
    """
    if source.is_dir() or format == "callgrind":
        if format not in (None, "callgrind"):
            raise WhymissError(f"{format} is a format of traces; name one, or leave out --format.")
        _export_profile(source, _writing(output, force), process, thread, machine, variables)
        return
    if machine or variables:
        raise WhymissError("--machine and --variables are for a profile; leave them out.")

    from whymiss.report.progress import ProgressLine
    from whymiss.report.text import plural
    from whymiss.trace.export import Selection, export_din

    path = Path(output)
    with contextlib.suppress(OSError):
        if path.samefile(source):
            raise WhymissError(f"{path} is the trace itself; choose another name with -o.")
    is_extended = format == "xdin" if format else ".xdin" in path.name.lower()
    selection = Selection(process, thread)
    with _writing(output, force) as write, ProgressLine() as line:
        outcome, accesses = export_din(source, write, is_extended, selection, line.count)
        if not any(selection.has(each.process, each.thread) for each in outcome.threads):
            raise WhymissError(
                f"{source} has no such thread; `report --by thread` on a replay lists them."
            )
    for note in outcome.notes:
        line.say(note)
    if process is None and len(outcome.processes) > 1:
        line.say("The addresses of process N are raised by N x 2^48; --process N writes one alone.")
    line.say(
        f"Wrote {plural(accesses, 'access', 'accesses')} to {'stdout' if output == '-' else path}."
    )


def _export_profile(
    path: Path,
    writing: contextlib.AbstractContextManager[Write],
    process: int | None,
    thread: int | None,
    machine: str | None,
    variables: bool,
) -> None:
    from whymiss.profile.reader import open_profile
    from whymiss.report.callgrind import callgrind_lines
    from whymiss.report.caveats import unseen
    from whymiss.report.extract import Extract
    from whymiss.report.summary import choose_machine
    from whymiss.report.terminal import Terminal

    with open_profile(path) as profile, writing as write:
        machines = profile.machines()
        chosen = choose_machine(machines, machine, path)
        for line in callgrind_lines(Extract(profile, chosen), process, thread, variables):
            write(f"{line}\n".encode())
        terminal = Terminal(stderr=True)
        for sentence in unseen(profile, chosen):
            terminal.say(sentence, "yellow")
        if machine is None and machines[1:]:
            terminal.say(f"These are the costs on {chosen}; --machine chooses another.")


def _writing(output: str, force: bool) -> contextlib.AbstractContextManager[Write]:
    from whymiss.trace.output import new_file

    if output == "-":
        return contextlib.nullcontext(sys.stdout.buffer.write)
    return new_file(Path(output), force)
