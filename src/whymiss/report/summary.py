"""A report: what ran, a table, and what the table leaves out."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from whymiss.profile.reader import Profile, open_profile
from whymiss.report import caveats
from whymiss.report.tables import Tables
from whymiss.report.terminal import Terminal
from whymiss.report.text import plural

_TABLES = {
    "object": Tables.by_object,
    "function": Tables.by_function,
    "inclusive": Tables.with_callees,
    "function-object": Tables.by_function_and_object,
    "line": Tables.by_line,
    "thread": Tables.by_thread,
    "level": Tables.by_level,
}
_SUMMARY_ROWS = 10
_SUMMARY_LEAST_SHARE = 0.001


def print_report(path: Path, by: str, top: int | None) -> None:
    terminal = Terminal()
    with open_profile(path) as profile:
        for tables in _machines(terminal, profile, top):
            if left_out := _TABLES[by](tables):
                terminal.say(f"{plural(left_out, 'more row')}; --top 0 shows all.", "dim")


def print_summary(path: Path, instead_of: Path | None = None) -> None:
    """Ends a run, on stderr. `instead_of` is where the profile was meant to go, if not there."""
    terminal = Terminal(stderr=True)
    terminal.say()
    with open_profile(path) as profile:
        for tables in _machines(terminal, profile, _SUMMARY_ROWS):
            tables.by_object(_SUMMARY_LEAST_SHARE)
    if instead_of:
        terminal.say(f"{instead_of} was taken or unwritable, so the profile is {path}.", "yellow")
    word = f"./{path}" if str(path).startswith("-") else str(path)
    terminal.say()
    terminal.say(f"Next: whymiss report {shlex.quote(word)} --by line")


def _machines(terminal: Terminal, profile: Profile, top: int | None) -> Iterator[Tables]:
    """Prints each machine's heading and caveats, and yields where its table goes."""
    runs = profile.rows("SELECT machine FROM runs GROUP BY machine ORDER BY min(run)")
    for index, machine in enumerate(run["machine"] for run in runs):
        if index:
            terminal.say()
        tables = Tables(terminal, profile, machine, top)
        totals = tables.totals
        facts = [plural(totals["accesses"] or 0, "access", "accesses")]
        facts.append(plural(totals["threads"], "thread"))
        if totals["processes"] > 1:
            facts.append(plural(totals["processes"], "process", "processes"))
        terminal.say(f"{', '.join(facts)}, simulated on {machine}.", "bold")
        if totals["accesses"]:
            terminal.say()
            yield tables
            terminal.say()
        if totals["memtime"]:
            for sentence in caveats.naming(profile, machine, totals["memtime"]):
                terminal.say(sentence)
        for sentence in caveats.unseen(profile, machine):
            terminal.say(sentence, "yellow")
