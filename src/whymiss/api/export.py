"""Writes a trace or a profile in other tools' formats."""

import contextlib
from collections.abc import Callable, Mapping
from pathlib import Path

from whymiss.api import arguments
from whymiss.errors import WhymissError
from whymiss.report.output import STDOUT, new_output
from whymiss.text import plural
from whymiss.trace.bus.writer import LAYOUTS


def export(
    source: Path,
    output: str,
    *,
    format: str | None,
    process: int | None,
    thread: int | None,
    node: int | None,
    machine: str | None,
    variables: bool,
    page_table: Path | None,
    force: bool,
    progress: Callable[[int], None],
) -> list[str]:
    """Returns what the user should know. The options are those of `whymiss export`."""
    is_bus = format in LAYOUTS
    if not is_bus and (node is not None or page_table):
        raise WhymissError(
            "--node and --page-table are for the memory bus; add --format dramsim3, or leave them "
            "out."
        )
    if source.is_dir() or format == "callgrind":
        if format not in (None, "callgrind"):
            raise WhymissError(f"{format} is a format of traces; name one, or leave out --format.")

        from whymiss.report.callgrind import write_callgrind

        write_callgrind(output, force, source, machine, process, thread, variables)
        return []
    if format and is_bus:
        limits = {"process": process, "thread": thread, "node": node}
        return _requests(
            source, output, force, format, limits, machine, variables, page_table, progress
        )
    if machine or variables:
        raise WhymissError(
            "--machine and --variables are for a profile or the memory bus; leave them out."
        )
    return _accesses(source, output, force, format, process, thread, progress)


def _accesses(
    trace: Path,
    output: str,
    force: bool,
    format: str | None,
    process: int | None,
    thread: int | None,
    progress: Callable[[int], None],
) -> list[str]:
    """As din or xdin. Without a format, the output's name decides."""
    from whymiss.pipeline.export.din import Selection, export_din

    _refuse_to_replace(output, trace)
    is_extended = format == "xdin" if format else ".xdin" in Path(output).name.lower()
    selection = Selection(process, thread)
    with new_output(output, force) as write:
        outcome, accesses = export_din(trace, write, is_extended, selection, progress)
        if not any(selection.has(each.process, each.thread) for each in outcome.threads):
            raise WhymissError(
                f"{trace} has no such thread; `report --by thread` on a replay lists them."
            )
    notes = list(outcome.notes)
    if process is None and len(outcome.processes) > 1:
        notes.append(
            "The addresses of process N are raised by N x 2^48; --process N writes one alone."
        )
    return [*notes, _wrote(plural(accesses, "access", "accesses"), output)]


def _requests(
    trace: Path,
    output: str,
    force: bool,
    format: str,
    limits: Mapping[str, int | None],
    machine: str | None,
    variables: bool,
    page_table: Path | None,
    progress: Callable[[int], None],
) -> list[str]:
    """Those that reach the machine's memory. `limits` may name a process, a thread and a node."""
    from whymiss.pipeline.export.bus import NODE_SHIFT, BusExport
    from whymiss.trace.recording import ranks_of

    _refuse_to_replace(output, trace, page_table)
    wanted = {name: number for name, number in limits.items() if number is not None}
    [described], [rank] = arguments.load_machines(arguments.texts(machine)), ranks_of([trace])
    with new_output(output, force) as write:
        export = BusExport(write, format, variables, wanted)
        notes = list(export.run(trace, arguments.model_of(described, rank), page_table, progress))
        if wanted and not export.requests:
            options = " ".join(arguments.words(**wanted))
            raise WhymissError(f"{trace} has no requests for {options}; leave that out.")
    if export.has_other_nodes and "node" not in wanted:
        notes.append(
            f"The addresses of node N are raised by N x 2^{NODE_SHIFT}; --node N writes one alone."
        )
    if variables and format != "ramulator":
        fields = 3 if format == "dramsim3" else 2
        notes.append(f"The simulator takes only the first columns: cut -d' ' -f-{fields}")
    return [*notes, _wrote(plural(export.requests, "request"), output)]


def _refuse_to_replace(output: str, *inputs: Path | None) -> None:
    for read in filter(None, inputs):
        with contextlib.suppress(OSError):
            if Path(output).samefile(read):
                raise WhymissError(f"{output} is the trace itself; choose another name with -o.")


def _wrote(amount: str, output: str) -> str:
    return f"Wrote {amount} to {'stdout' if output == STDOUT else output}."
