from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter, validators

Number = Annotated[int | None, Parameter(validator=validators.Number(gte=0, lt=1 << 32))]
Format = Literal["din", "xdin", "dramsim3", "ramulator", "ramulator2", "callgrind"]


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
    from whymiss.api.export import export
    from whymiss.report.progress import ProgressLine

    with ProgressLine() as line:
        notes = export(
            source,
            output,
            format=format,
            process=process,
            thread=thread,
            node=node,
            machine=machine,
            variables=variables,
            page_table=page_table,
            force=force,
            progress=line.count,
        )
    for note in notes:
        line.say(note)
