"""Streams that take turns at one DRAM bank, and so keep closing each other's rows."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from whymiss.advise.findings.cure import Cure
from whymiss.advise.findings.evidence import Evidence
from whymiss.advise.findings.finding import Finding
from whymiss.advise.findings.uses import Numbers, Use, Variable, hottest_place, numbers
from whymiss.advise.findings.wording import agreeing, names, share
from whymiss.machine.colours import bank_colours
from whymiss.machine.units import format_size
from whymiss.profile.schema import DRAM_RIVALS

_OFTEN = 0.1  # of a variable's requests
_BUSY = 0.1  # of the greatest loss, for a thread to count


def detect(evidence: Evidence, uses: Sequence[Use]) -> Iterator[Finding]:
    """Scattered accesses conflict too, but no layout would make them hit: they reopen no row."""
    if "dram" not in evidence.tables:
        return
    dram = evidence.tables["dram"]
    requests, reopened = (_by_variable(evidence, name) for name in ("requests", "reopened"))
    used = {use.variable for use in uses}
    variables = [
        variable
        for variable, count in reopened.most_common()
        if variable.is_data and variable in used and count >= _OFTEN * requests[variable]
    ]
    rows = evidence.rows_in("dram", variables)
    if not len(rows) or not evidence.matters(seconds := _time_lost(evidence, rows)):
        return
    place = hottest_place([use for use in uses if use.variable in variables])
    culprit, change, what_if = _culprit(evidence, variables)
    often = share(numbers(dram, "reopened")[rows].sum(), numbers(dram, "requests")[rows].sum())
    yield Finding(
        "bank_conflict",
        variables,
        place,
        f"{names(variables)} {agreeing(variables, 'is', 'are')} used at {place} in the same DRAM "
        f"banks as {culprit}: {often} of the requests have to open again the row that was just "
        "closed.",
        change,
        Cure.of_waits(evidence, seconds),
        what_if=what_if,
        is_certain=False,  # only the kernel knows which frames a real run gets
    )


def _by_variable(evidence: Evidence, column: str) -> Counter[Variable]:
    dram, sums = evidence.tables["dram"], Counter[Variable]()
    for object, count in zip(numbers(dram, "object_id"), numbers(dram, column), strict=True):
        sums[evidence.variables[object]] += int(count)
    return sums


def _time_lost(evidence: Evidence, rows: Numbers) -> float:
    """By the average thread: the reopenings' share of its stalls, up to a row cycle for each."""
    table, dram = evidence.tables["dram"], evidence.machine.dram_or_default
    process, thread, reopened, requests, hits, stall = (
        numbers(table, name)[rows]
        for name in ("process", "thread", "reopened", "requests", "row_hits", "stall")
    )
    row_cycle = (dram.timing.ras + dram.timing.rp) / dram.hertz
    lost = reopened * np.minimum(stall / np.maximum(requests - hits, 1), row_cycle)
    by_thread = np.bincount(np.unique(process << 32 | thread, return_inverse=True)[1], lost)
    return float(by_thread[by_thread >= _BUSY * by_thread.max()].mean())


def _culprit(evidence: Evidence, variables: Sequence[Variable]) -> tuple[str, str, list[str]]:
    """Who closes the rows, what to do about it, and the what-if that tries that."""
    table, rows = evidence.tables["dram_rivals"], evidence.rows_in("dram_rivals", variables)
    reopened = numbers(table, "reopened")[rows]
    who = int(np.bincount(numbers(table, "who")[rows], reopened).argmax())
    if DRAM_RIVALS[who].startswith("another"):
        owner = DRAM_RIVALS[who].split()[-1]
        change = f"Give each {owner} its own banks by page colour, or run fewer on each node."
        return f"another {owner}'s data", change, _partition(evidence) if owner == "thread" else []
    rivals = np.bincount(numbers(table, "rival_object_id")[rows], reopened)
    rival, masks = evidence.variables[int(rivals.argmax())], evidence.machine.dram_or_default.map
    culprit = rival.name if rival not in variables else agreeing(variables, "itself", "each other")
    step = min((mask & -mask for mask in masks.bank_masks), default=1 << masks.row)
    change = (
        f"Move the streams apart by {format_size(step)}, which changes the bank, or split the loop "
        "so that it runs through one of them for a few KiB at a time."
    )
    return culprit, change, []


def _partition(evidence: Evidence) -> list[str]:
    """Nothing where it would be refused for want of colours."""
    if 1 << len(bank_colours(evidence.machine)) < len(evidence.tables["threads"]["thread"]):
        return []
    has_huge_pages = bool(numbers(evidence.costs, "huge_pages").any())
    return ["partition banks" + " pages=small" * has_huge_pages]
