import contextlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter, validators

from whymiss.errors import WhymissError

Number = Annotated[int | None, Parameter(validator=validators.Number(gte=0, lt=1 << 32))]
Format = Literal["din", "xdin", "dramsim3", "ramulator", "ramulator2", "callgrind"]
Write = Callable[[bytes], object]


def export(
    source: Path,
    /,
    *,
    output: Annotated[str, Parameter(name=["--output", "-o"], allow_leading_hyphen=True)],
    format: Format | None = None,
    process: Number = None,
    thread: Number = None,
    node: Number = None,
    machine: str | None = None,
    variables: bool = False,
    page_table: Path | None = None,
    force: bool = False,
) -> None:
    """Write a trace for Dinero, DRAMsim3 or Ramulator, or a profile for KCachegrind.

    Parameters
    ----------
    source
        A file that `whymiss replay` can read, or a profile.
    output
        The file to write, or - for stdout. It is compressed if it ends in .gz, .bz2, .xz or .zst.
    format
        A profile is written as callgrind. A trace is written as din, or as extended din, which has
        sizes; the default is xdin if the name has .xdin. The formats of DRAMsim3 and Ramulator
        hold the requests that reach the machine's memory.
    process
        Write only this process, numbered as in a profile.
    thread
        Write only the threads with this number.
    node
        Write only the requests to this node's memory.
    machine
        Which of a profile's machines to write; the default is the first. Or the machine whose
        memory bus is traced; the default is this computer.
    variables
        Divide each function of a profile by variable, as in `relax [grid]`. Or end each
        request's line with its process, virtual address and variable.
    page_table
        The kernel trace that was recorded with an HMTT trace.
    force
        Replace the file that is there.
    """
    is_bus = format in ("dramsim3", "ramulator", "ramulator2")
    if not is_bus and (node is not None or page_table):
        raise WhymissError(
            "--node and --page-table are for the memory bus; add --format dramsim3, or leave them "
            "out."
        )
    if source.is_dir() or format == "callgrind":
        if format not in (None, "callgrind"):
            raise WhymissError(f"{format} is a format of traces; name one, or leave out --format.")
        _export_profile(source, _writing(output, force), process, thread, machine, variables)
        return
    for read in filter(None, (source, page_table)):
        with contextlib.suppress(OSError):
            if Path(output).samefile(read):
                raise WhymissError(f"{output} is the trace itself; choose another name with -o.")
    if format and is_bus:
        limits = {"process": process, "thread": thread, "node": node}
        wanted = {name: number for name, number in limits.items() if number is not None}
        _export_bus(source, output, force, format, wanted, machine, variables, page_table)
        return
    if machine or variables:
        raise WhymissError(
            "--machine and --variables are for a profile or the memory bus; leave them out."
        )

    from whymiss.pipeline.export.din import Selection, export_din
    from whymiss.report.progress import ProgressLine
    from whymiss.text import plural

    path = Path(output)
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


def _export_bus(
    source: Path,
    output: str,
    force: bool,
    format: str,
    wanted: dict[str, int],
    spec: str | None,
    variables: bool,
    page_table: Path | None,
) -> None:
    from whymiss.api import arguments
    from whymiss.pipeline.export.bus import NODE_SHIFT, BusExport
    from whymiss.report.progress import ProgressLine
    from whymiss.text import plural
    from whymiss.trace.recording import ranks_of

    [machine], [rank] = arguments.load_machines(arguments.texts(spec)), ranks_of([source])
    with _writing(output, force) as write, ProgressLine() as line:
        export = BusExport(write, format, variables, wanted)
        notes = export.run(source, arguments.model_of(machine, rank), page_table, line.count)
        if wanted and not export.requests:
            limits = " ".join(arguments.words(**wanted))
            raise WhymissError(f"{source} has no requests for {limits}; leave that out.")
    for note in notes:
        line.say(note)
    if export.has_other_nodes and "node" not in wanted:
        line.say(
            f"The addresses of node N are raised by N x 2^{NODE_SHIFT}; --node N writes one alone."
        )
    if variables and format != "ramulator":
        fields = 3 if format == "dramsim3" else 2
        line.say(f"The simulator takes only the first columns: cut -d' ' -f-{fields}")
    place = "stdout" if output == "-" else output
    line.say(f"Wrote {plural(export.requests, 'request')} to {place}.")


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
    from whymiss.report.extract import Extract, choose_machine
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
