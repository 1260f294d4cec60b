"""A report: what ran, its tables, and what the tables leave out."""

import importlib
import shlex
from collections.abc import Callable
from pathlib import Path

from whymiss.mpi import Rank
from whymiss.profile.reader import Profile, open_profile
from whymiss.report import (
    balancing,
    bus,
    caveats,
    co_runs,
    compare,
    curves,
    dram,
    findings,
    numa,
    pages,
    ranks,
    reuse,
    roofline,
    sampled_caveats,
    sharing,
    tables,
    waits,
    what_if,
)
from whymiss.report.extract import choose_machine
from whymiss.report.sheet import Sheet
from whymiss.report.terminal import Terminal
from whymiss.text import beside, path_word, plural, short


def _of_samples(name: str) -> Callable[[Sheet], None]:
    """Most reports do without these modules."""
    return lambda sheet: getattr(importlib.import_module("whymiss.report.sampled"), name)(sheet)


_TABLES = {
    "object": tables.by_object,
    "finding": findings.by_finding,
    "function": tables.by_function,
    "inclusive": tables.with_callees,
    "function-object": tables.by_function_and_object,
    "line": tables.by_line,
    "instruction": tables.by_instruction,
    "thread": tables.by_thread,
    "core": _of_samples("by_core"),
    "latency": _of_samples("by_latency"),
    "address": _of_samples("by_address"),
    "sample": _of_samples("by_sample"),
    "estimate": _of_samples("by_estimate"),
    "level": tables.by_level,
    "sharing": sharing.by_sharing,
    "numa": numa.by_node,
    "dram": dram.by_dram,
    "range": pages.by_range,
    "page": pages.by_page,
    "locks": waits.by_lock,
    "phase": waits.by_phase,
    "rank": ranks.by_rank,
    "what-if": what_if.by_change,
    "move": balancing.by_move,
    "co-run": co_runs.by_co_run,
    "curve": curves.by_curve,
    "reuse": reuse.by_reuse,
    "roofline": roofline.by_roofline,
}
# The report that says more of each kind of finding, where that is not the one by line.
_TOPICS = {
    "false_sharing": "sharing",
    "true_sharing": "sharing",
    "remote": "numa",
    "bank_conflict": "dram",
    "lock": "locks",
    "imbalance": "locks",
}
# What a summary points out on a topic that has no finding.
_REMARKS = {
    "sharing": sharing.remarks,
    "numa": numa.remarks,
    "dram": dram.remarks,
    "locks": waits.remarks,
    "rank": ranks.remarks,
}
_SUMMARY_ROWS = 10
_SUMMARY_LEAST_SHARE = 0.001


def print_report(
    path: Path, by: str, top: int | None, rank: int | None = None, machine: str | None = None
) -> None:
    terminal = Terminal()
    with open_profile(path, rank) as profile:
        machines = profile.machines()
        chosen = choose_machine(machines, machine, path)
        if by == "machine":
            compare.side_by_side(terminal, profile, top)
            return
        sheet = _sheet(terminal, profile, chosen, top)
        if _print_heading(sheet):
            (bus.table(by) if sheet.is_of_bus else sheet.own_tables.get(by, _TABLES[by]))(sheet)
            if by == "object" and not sheet.is_of_bus:
                _print_changes(sheet)
                findings.briefly(sheet)
            terminal.say()
        _print_caveats(sheet)
        if others := [short(each) for each in machines if each != chosen]:
            terminal.say(
                f"--machine also shows {', '.join(others)}; --by machine compares them.", "dim"
            )


def print_summary(path: Path, instead_of: Path | None = None) -> None:
    """Ends a run, on stderr. `instead_of` is where the profile was meant to go, if not there."""
    terminal = Terminal(stderr=True)
    terminal.say()
    with open_profile(path, is_ours=True) as profile:
        first, *others = profile.machines()
        sheet = _sheet(terminal, profile, first, _SUMMARY_ROWS)
        options = [f"--by {by}" for by in _summarise(sheet)] if _print_heading(sheet) else []
        _print_caveats(sheet)
        if others:
            terminal.say()
            compare.side_by_side(terminal, profile, _SUMMARY_ROWS)
            for other in others if sheet.has_changes or sheet.has_rows("co_runs") else ():
                terminal.say()
                _print_changes(Sheet(terminal, profile, other, _SUMMARY_ROWS))
            options.append(f"--machine {shlex.quote(others[0])}")
    if instead_of:
        terminal.say(caveats.displaced(path, instead_of), "yellow")
    terminal.say()
    for option in options or ["--by line"]:
        terminal.say(f"Next: whymiss report {path_word(path)} {option}")
    page = beside(path, ".html")
    terminal.say(f"Next: whymiss report {path_word(path)} --html {path_word(page)}")


def print_first_rank(path: Path, rank: Rank) -> None:
    """If a rank never finishes, this is all that the job prints."""
    Terminal(stderr=True).say(
        f"whymiss: rank {rank.number} is in {path}; the last of {rank.job.size} prints a summary."
    )


def _sheet(terminal: Terminal, profile: Profile, machine: str, top: int | None) -> Sheet:
    if not profile.stores("sample_events"):
        return Sheet(terminal, profile, machine, top)
    from whymiss.report.sampled import SampledSheet

    return SampledSheet(terminal, profile, machine, top)


def _print_heading(sheet: Sheet) -> bool:
    """Says whether there is anything to show under it."""
    if sheet.sampler:
        sheet.terminal.say(sampled_caveats.heading(sheet), "bold")
        sheet.terminal.say()
        return bool(sheet.totals["samples"])
    if sheet.is_of_bus:
        sheet.terminal.say(bus.heading(sheet), "bold")
        sheet.terminal.say()
        return True
    totals = sheet.totals
    facts = [plural(totals["accesses"] or 0, "access", "accesses")]
    facts += sheet.population
    changed = " with what-if changes" * sheet.has_changes
    sheet.terminal.say(f"{', '.join(facts)}, simulated on {sheet.machine}{changed}.", "bold")
    if sheet.estimation:
        sheet.terminal.say(f"All figures are {sheet.estimation}; errors are 95% intervals.")
    if totals["accesses"]:
        sheet.terminal.say()
    return bool(totals["accesses"])


def _summarise(sheet: Sheet) -> list[str]:
    """Returns the reports that say more of what it has pointed out."""
    if sheet.is_of_bus:
        bus.briefly(sheet)
        return ["dram"]
    if sheet.foreign_format:
        tables.by_level(sheet)
    else:
        tables.by_object(sheet, _SUMMARY_LEAST_SHARE)
    if sheet.has_rows("reuse"):
        reuse.by_reuse(sheet)
    _print_changes(sheet)
    found = findings.briefly(sheet)
    # Only the imbalance of a job's ranks has no list of objects.
    topics = [_TOPICS.get(row["kind"], "line") if "objects" in row else "rank" for row in found]
    remarks = [
        (topic, sentence)
        for topic, remark in (sheet.own_remarks or _REMARKS).items()
        if topic not in topics
        for sentence in remark(sheet)
    ]
    if remarks:
        sheet.separate()
    for topic, sentence in remarks:
        sheet.terminal.say(sentence)
        topics.append(topic)
    sheet.terminal.say()
    return list(dict.fromkeys(topics)) or ["thread" if sheet.foreign_format else "line"]


def _print_changes(sheet: Sheet) -> None:
    if sheet.has_changes:
        what_if.by_change(sheet)
        if sheet.has_rows("balancing"):
            balancing.by_move(sheet)
    if sheet.has_rows("co_runs"):
        co_runs.by_co_run(sheet)


def _print_caveats(sheet: Sheet) -> None:
    for sentence in caveats.of_memory_time(sheet):
        sheet.terminal.say(sentence)
    for sentence in caveats.unseen(sheet.profile, sheet.machine):
        sheet.terminal.say(sentence, "yellow")
