"""The page: every view of a profile in one HTML file that needs nothing else."""

from pathlib import Path

from whymiss.machine.units import format_size
from whymiss.report.output import new_file
from whymiss.report.page.data import page_data
from whymiss.report.page.document import page_html
from whymiss.report.page.sources import Sources
from whymiss.report.terminal import Terminal

__all__ = ["page_data", "page_html", "write_page"]


def write_page(
    file: Path,
    force: bool,
    profile: Path,
    other: Path | None,
    sources: Sources | None,
    rank: int | None,
    machine: str | None,
) -> None:
    with new_file(file, force, "--html") as write:
        data = page_data(profile, other=other, sources=sources, rank=rank, machine=machine)
        write(html := page_html(data).encode())
    terminal = Terminal(stderr=True)
    terminal.say(f"Wrote {file} ({format_size(len(html))}), which opens in any browser, offline.")
    for sentence in sources.account() if sources else ():
        terminal.say(sentence)
