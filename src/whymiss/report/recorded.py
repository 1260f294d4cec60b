"""What `whymiss record` says at its end."""

from pathlib import Path

from whymiss.machine.units import format_size
from whymiss.mpi import Rank
from whymiss.pipeline.record import Recorded
from whymiss.report.terminal import Terminal
from whymiss.text import path_word, plural


def print_recorded(path: Path, recorded: Recorded, rank: Rank | None) -> None:
    terminal = Terminal(stderr=True)
    ending, accesses, stopped, instead_of = recorded
    made = plural(accesses, "access", "accesses")
    size = format_size(path.stat().st_size)
    if stopped:
        terminal.say(f"{path} holds only the start of a run of {made}, as {stopped}.", "yellow")
    else:
        terminal.say(f"{made} are in {path} ({size}).", "bold")
    if instead_of:
        terminal.say(f"{instead_of} was left as it is.", "yellow")
    for executable, reason in dict.fromkeys(ending.unfollowed):
        terminal.say(f"Not recorded: {executable}: {reason}.", "yellow")
    for note in ending.notes:
        terminal.say(note, "yellow")
    if not rank:
        terminal.say(f"Next: whymiss replay {path_word(path)}")
    elif not rank.number:
        head, _, tail = path_word(path).rpartition(".rank0")
        quote = "'" * head.startswith("'")
        terminal.say(f"Next: whymiss replay {head}.rank{quote}*{quote}{tail}")
