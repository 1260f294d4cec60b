"""A profile in the Callgrind format, for KCachegrind and callgrind_annotate."""

import itertools
import shlex
from collections.abc import Iterator
from pathlib import Path

from whymiss.errors import WhymissError
from whymiss.profile.reader import open_profile
from whymiss.report.caveats import unseen
from whymiss.report.extract import Extract, choose_machine
from whymiss.report.output import new_output
from whymiss.report.terminal import Terminal
from whymiss.text import printable

# By short name: the long one, and the SQL for a row of `costs`.
_EVENTS = {
    "Memtime": ("Memory time in picoseconds", "memtime * 1e12"),
    "Loads": ("Loads", "loads"),
    "Stores": ("Stores", "stores"),
    "L1miss": ("L1 misses", "l1_misses"),
    "LLCmiss": ("Last-level cache misses", "llc_misses"),
    "TLBmiss": ("Page walks", "tlb_misses"),
    "FalseSharing": ("False sharing misses", "false_sharing_misses"),
    "TrueSharing": ("True sharing misses", "true_sharing_misses"),
    "LocalDram": ("Lines read from local memory", "local_dram"),
    "RemoteDram": ("Lines read from remote memory", "remote_dram"),
}
_CHOSEN = """
    FROM costs WHERE machine = $1
    AND ($2::BIGINT IS NULL OR process = $2) AND ($3::BIGINT IS NULL OR thread = $3)
"""
_NAMES = "ob", "fl", "fn"
_UNKNOWN = "???"


def write_callgrind(
    output: str,
    force: bool,
    path: Path,
    machine: str | None,
    process: int | None,
    thread: int | None,
    with_variables: bool,
) -> None:
    with open_profile(path) as profile, new_output(output, force) as write:
        machines = profile.machines()
        chosen = choose_machine(machines, machine, path)
        for line in callgrind_lines(Extract(profile, chosen), process, thread, with_variables):
            write(f"{line}\n".encode())
        terminal = Terminal(stderr=True)
        for sentence in unseen(profile, chosen):
            terminal.say(sentence, "yellow")
        if machine is None and machines[1:]:
            terminal.say(f"These are the costs on {chosen}; --machine chooses another.")


def callgrind_lines(
    extract: Extract, process: int | None, thread: int | None, with_variables: bool
) -> Iterator[str]:
    """`with_variables` divides each function into one for each variable that it accesses."""
    counts = ", ".join(f'count({sql}) AS "{name}"' for name, (_, sql) in _EVENTS.items())
    [known] = extract.rows(f"SELECT {counts} {_CHOSEN}", process, thread)
    if not (events := [name for name in _EVENTS if known[name]]):
        raise WhymissError("There are no such costs to export; `report --by thread` lists them.")
    yield from _header(extract, events)

    function = "concat(function, ' [' || object || ']')" if with_variables else "function"
    sums = ", ".join(f"coalesce(round(sum({_EVENTS[name][1]})), 0)::HUGEINT" for name in events)
    _, rows = extract.profile.stream(
        f"SELECT module, file, {function}, coalesce(address, 0), coalesce(line, 0), {sums} "
        f"{_CHOSEN} GROUP BY ALL ORDER BY ALL",
        [extract.machine, process, thread],
    )
    numbers: dict[str, dict[str | None, int]] = {kind: {} for kind in _NAMES}
    totals = [0] * len(events)
    for names, group in itertools.groupby(rows, lambda row: row[: len(_NAMES)]):
        yield ""
        for kind, name in zip(_NAMES, names, strict=True):
            yield f"{kind}={_compressed(numbers[kind], name)}"
        for address, line, *costs in (row[len(_NAMES) :] for row in group):
            yield f"{address:#x} {line} {' '.join(map(str, costs))}"
            totals = [total + cost for total, cost in zip(totals, costs, strict=True)]
    yield ""
    yield f"totals: {' '.join(map(str, totals))}"


def _header(extract: Extract, events: list[str]) -> Iterator[str]:
    yield from ("# callgrind format", "version: 1", "creator: whymiss")
    yield f"cmd: {printable(shlex.join(extract.first_run['command'] or []))}"
    yield f"desc: Machine: {printable(extract.machine)}"
    if extract.estimation:
        yield f"desc: Counts: {extract.estimation}"
    yield "positions: instr line"
    yield from (f"event: {name} : {_EVENTS[name][0]}" for name in events)
    yield f"events: {' '.join(events)}"


def _compressed(numbers: dict[str | None, int], name: str | None) -> str:
    """With a number in front, not even a name such as "(7)" can be misread."""
    if name in numbers:
        return f"({numbers[name]})"
    numbers[name] = len(numbers) + 1
    return f"({numbers[name]}) {printable(name or '').strip() or _UNKNOWN}"
