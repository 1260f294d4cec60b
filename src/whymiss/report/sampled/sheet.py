"""The tables of a sampled profile have other columns, and some reports have other tables."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from types import MappingProxyType

from whymiss.profile.reader import Row
from whymiss.report import roofline
from whymiss.report.sampled import estimate, figures, latency, nodes, phases, sharing, workers
from whymiss.report.sampled.lacks import REPORTS, lack
from whymiss.report.sheet import Sheet
from whymiss.report.terminal import Heading
from whymiss.report.terminal import figures as numeric
from whymiss.text import percent

_TABLES: dict[str, Callable[[Sheet], None]] = {
    "thread": workers.by_thread,
    "core": workers.by_core,
    "latency": latency.by_latency,
    "level": latency.by_level,
    "sharing": sharing.by_sharing,
    "numa": nodes.by_node,
    "range": nodes.by_range,
    "page": nodes.by_page,
    "phase": phases.by_phase,
    "roofline": roofline.by_roofline,
}
_REMARKS = {
    "sharing": sharing.remarks,
    "core": workers.remarks,
    "numa": nodes.remarks,
    "estimate": estimate.remarks,
}
# Each column's title, what it adds up, and what that is a share of.
_RATES = (
    ("L1 miss", "l1_misses", "accesses"),
    ("LLC miss", "llc_misses", "accesses"),
    ("TLB miss", "tlb_misses", "accesses"),
    ("contended", "contended", "accesses"),
    ("remote", "remote_memtime", "memtime"),
)


def _unless_lacking(by: str) -> Callable[[Sheet], None]:
    def show(sheet: Sheet) -> None:
        if missing := lack(sheet, by):
            sheet.say(f"{missing.why} Try: {missing.command}")
        else:
            _TABLES[by](sheet)

    return show


class SampledSheet(Sheet):
    own_tables = MappingProxyType({by: _unless_lacking(by) for by in (*_TABLES, *REPORTS)})
    own_remarks = MappingProxyType(_REMARKS)

    @cached_property
    def _rates(self) -> list[tuple[str, str, str]]:
        """Those that the source knows; of the last two, only if there is any."""
        known = [rate for rate in _RATES[:3] if self.totals[rate[1]] is not None]
        return known + [rate for rate in _RATES[3:] if self.totals[rate[1]]]

    @property
    def cost_headings(self) -> list[Heading]:
        titles = ["memory time" if self._roomy else "time", "samples"]
        titles += ["latency"] * bool(self.totals["timed"])
        return numeric(*titles, *(title for title, _, _ in self._rates))

    def costs(self, row: Row) -> list[str]:
        share = self.share(row["memtime"])
        if self._roomy:
            share = f"{self.bar(row['memtime'], self.totals['memtime'])} {share:>6}"
        return [
            share,
            figures.samples(row["samples"]),
            *[figures.mean(row["cycles"], row["timed"])] * bool(self.totals["timed"]),
            *(percent(row[part], row[whole]) for _, part, whole in self._rates),
        ]

    def table(
        self,
        headings: Sequence[Heading],
        lines: Iterable[Sequence[str]],
        rows: Sequence[Row] = (),
        spare: Sequence[str] = ("TLB miss", "LLC miss", "L1 miss"),
    ) -> None:
        lines = list(lines)
        super().table(headings, lines, rows, spare)
        columns = [n for n, heading in enumerate(headings) if heading.title == "samples"]
        if any(line[n].endswith(figures.MARK) for line in lines for n in columns):
            self.terminal.say(figures.FOOTNOTE, "dim")
