"""A report: what ran, its tables, and what the tables leave out."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from whymiss.mpi import Rank
from whymiss.profile.reader import Profile, open_profile
from whymiss.report import caveats, numa, pages, ranks, sharing, tables, waits
from whymiss.report.sheet import Sheet
from whymiss.report.terminal import Terminal
from whymiss.report.text import plural

_TABLES = {
    "object": tables.by_object,
    "function": tables.by_function,
    "inclusive": tables.with_callees,
    "function-object": tables.by_function_and_object,
    "line": tables.by_line,
    "thread": tables.by_thread,
    "level": tables.by_level,
    "sharing": sharing.by_sharing,
    "numa": numa.by_node,
    "range": pages.by_range,
    "page": pages.by_page,
    "locks": waits.by_lock,
    "phase": waits.by_phase,
    "rank": ranks.by_rank,
}
# What a summary points out, by the report that says more.
_REMARKS = {
    "sharing": sharing.remarks,
    "numa": numa.remarks,
    "locks": waits.remarks,
    "rank": ranks.remarks,
}
_SUMMARY_ROWS = 10
_SUMMARY_LEAST_SHARE = 0.001


def print_report(path: Path, by: str, top: int | None, rank: int | None = None) -> None:
    with open_profile(path, rank) as profile:
        for sheet in _machines(Terminal(), profile, top):
            _TABLES[by](sheet)


def print_summary(path: Path, instead_of: Path | None = None) -> None:
    """Ends a run, on stderr. `instead_of` is where the profile was meant to go, if not there."""
    terminal = Terminal(stderr=True)
    terminal.say()
    remarks: list[tuple[str, str]] = []
    with open_profile(path) as profile:
        for sheet in _machines(terminal, profile, _SUMMARY_ROWS):
            tables.by_object(sheet, _SUMMARY_LEAST_SHARE)
            remarks = [(by, each) for by, remark in _REMARKS.items() for each in remark(sheet)]
            if remarks:
                terminal.say()
            for _, sentence in remarks:
                terminal.say(sentence)
    if instead_of:
        terminal.say(f"{instead_of} was taken or unwritable, so the profile is {path}.", "yellow")
    word = f"./{path}" if str(path).startswith("-") else str(path)
    terminal.say()
    for by in dict.fromkeys(by for by, _ in remarks) or ["line"]:
        terminal.say(f"Next: whymiss report {shlex.quote(word)} --by {by}")


def print_first_rank(path: Path, rank: Rank) -> None:
    """If a rank never finishes, this is all that the job prints."""
    Terminal(stderr=True).say(
        f"whymiss: rank {rank.number} is in {path}; the last of {rank.job.size} prints a summary."
    )


def _machines(terminal: Terminal, profile: Profile, top: int | None) -> Iterator[Sheet]:
    """Prints each machine's heading and caveats, and yields where its tables go."""
    runs = profile.rows("SELECT machine FROM runs GROUP BY machine ORDER BY min(run)")
    for index, machine in enumerate(run["machine"] for run in runs):
        if index:
            terminal.say()
        sheet = Sheet(terminal, profile, machine, top)
        totals = sheet.totals
        facts = [plural(totals["accesses"] or 0, "access", "accesses")]
        facts.append(plural(totals["threads"], "thread"))
        if totals["processes"] > max(totals["ranks"], 1):
            facts.append(plural(totals["processes"], "process", "processes"))
        if number := totals["ranks"]:
            facts.append(f"{number} ranks" if number > 1 else f"rank {totals['first_rank']}")
        terminal.say(f"{', '.join(facts)}, simulated on {machine}.", "bold")
        if totals["accesses"]:
            terminal.say()
            yield sheet
            terminal.say()
        if totals["memtime"]:
            for sentence in caveats.naming(profile, machine, totals["memtime"]):
                terminal.say(sentence)
            for sentence in caveats.polling(ranks.time_in_mpi(sheet), totals["memtime"]):
                terminal.say(sentence)
        for sentence in caveats.unseen(profile, machine):
            terminal.say(sentence, "yellow")
