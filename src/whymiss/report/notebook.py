"""A profile's summary as HTML, for a notebook. All that the profile says is escaped."""

import html
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from whymiss.profile.reader import open_profile
from whymiss.report import breakdown, caveats, variables
from whymiss.report.extract import Extract
from whymiss.text import count, duration, margin, percent, printable, short, where

_ROWS = 10
_FINDINGS = 3
_TITLES = "variable", "memory time", "accesses", "L1 miss", "LLC miss", "TLB miss", "hottest line"


def summary_html(path: Path) -> str:
    with open_profile(path) as profile:
        parts = [part for name in profile.machines() for part in _machine(Extract(profile, name))]
    # Those classes keep MathJax from typesetting what lies between two dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _machine(extract: Extract) -> Iterator[str]:
    profile, machine, whole = extract.profile, extract.machine, extract.totals["memtime"]
    command = short(shlex.join(extract.first_run["command"] or []))
    yield _element("h4", f"{command} on {machine}: {duration(whole)} of memory time")
    if extract.estimation:
        yield _element("p", f"All figures are {extract.estimation}.")
    rows = breakdown.breakdown(profile, machine, breakdown.BY_OBJECT, _ROWS)
    yield f"<table>{_row('th', _TITLES)}"
    for name, row in zip(variables.names(rows), rows, strict=True):
        rates = [percent(row[f"{kind}_misses"], row["accesses"]) for kind in ("l1", "llc", "tlb")]
        share = percent(row["memtime"], whole)
        if extract.estimation:
            share += f" {margin(row['share_error'])}"
        yield _row("td", [name, share, count(row["accesses"]), *rates, where(row["hottest"])])
    yield "</table>"
    findings = extract.rows(
        "SELECT advice FROM findings WHERE machine = $1 AND NOT minor AND advice IS NOT NULL "
        "GROUP BY advice ORDER BY min(rank), min(run) LIMIT $2",
        _FINDINGS,
    )
    yield from (_element("p", finding["advice"]) for finding in findings)
    yield from (_element("p", sentence) for sentence in caveats.unseen(profile, machine))


def _row(tag: str, cells: Sequence[str]) -> str:
    return f"<tr>{''.join(_element(tag, cell) for cell in cells)}</tr>"


def _element(tag: str, text: str) -> str:
    return f"<{tag}>{html.escape(printable(text))}</{tag}>"
