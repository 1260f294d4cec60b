"""What every table of a report is made from."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import ClassVar

from whymiss.profile.reader import Profile, Row
from whymiss.report.extract import Extract
from whymiss.report.terminal import Heading, Terminal, figures
from whymiss.text import count, margin, percent, plural

PARTS = 4  # how many parts of a row, such as fields of a variable, are shown unless all are
_BAR = 8
_ROOMY = 110  # a narrower terminal does without the bar and the count of accesses
_MUCH_SHARING = 0.01  # of L1 misses; every threaded program has a little
_FEW_MISSES = 1000


class Sheet(Extract):
    """One machine's part of a report."""

    # For a kind of profile that is shown in ways of its own, by the word after --by.
    own_tables: ClassVar[Mapping[str, Callable[["Sheet"], None]]] = {}
    own_remarks: ClassVar[Mapping[str, Callable[["Sheet"], Iterable[str]]]] = {}

    def __init__(self, terminal: Terminal, profile: Profile, machine: str, top: int | None) -> None:
        super().__init__(profile, machine)
        self.terminal, self.top = terminal, top
        totals = self.totals
        self._roomy = terminal.width >= _ROOMY
        self._is_blank = True
        sharing = (totals["false_sharing_misses"] or 0) + (totals["true_sharing_misses"] or 0)
        self.has_sharing = sharing >= max(_FEW_MISSES, _MUCH_SHARING * (totals["l1_misses"] or 0))
        self.has_remote = bool(totals["remote_dram"])

    def first_rows(self, sql: str, order: str) -> list[Row]:
        """As many as were asked for. `of` is how many there are in all."""
        return self.rows(
            f"SELECT *, count(*) OVER () AS of FROM ({sql}) ORDER BY {order} LIMIT $2", self.top
        )

    def say(self, sentence: str) -> None:
        self.separate()
        self.terminal.say(sentence)

    def table(
        self,
        headings: Sequence[Heading],
        lines: Iterable[Sequence[str]],
        rows: Sequence[Row] = (),
        spare: Sequence[str] = ("TLB miss", "true", "LLC miss"),
    ) -> None:
        """`rows` are the first rows that the lines were made from, if there may be more."""
        self.separate()
        self.terminal.table(headings, lines, spare)
        if rows and (left_out := rows[0]["of"] - len(rows)):
            self.terminal.say(f"{plural(left_out, 'more row')}; --top 0 shows all.", "dim")

    @property
    def owner_headings(self) -> list[Heading]:
        """What tells processes apart, if there are several."""
        return figures(*(title for title, _ in self._owners))

    def owner(self, row: Row) -> list[str]:
        return [str(row[column]) for _, column in self._owners]

    @property
    def cost_headings(self) -> list[Heading]:
        titles = ["memory time", "accesses"] if self._roomy else ["time"]
        titles[1:1] = ["error"] * bool(self.estimation)
        titles += ["L1 miss", "LLC miss", "TLB miss"]
        return figures(
            *titles, *["false", "true"] * self.has_sharing, *["remote"] * self.has_remote
        )

    def costs(self, row: Row) -> list[str]:
        share = self.share(row["memtime"])
        kinds = ["l1", "llc", "tlb", *["false_sharing", "true_sharing"] * self.has_sharing]
        rates = [percent(row.get(f"{kind}_misses"), row["accesses"]) for kind in kinds]
        if self.has_remote:
            rates.append(percent(row.get("remote_dram"), row.get("dram")))
        error = [margin(row.get("share_error"))] * bool(self.estimation)
        if not self._roomy:
            return [share, *error, *rates]
        bar = self.bar(row["memtime"], self.totals["memtime"])
        return [f"{bar} {share:>6}", *error, count(row["accesses"]), *rates]

    def bar(self, part: float | None, whole: float | None, width: int = _BAR) -> str:
        length = round(width * (part or 0) / (whole or 1))
        return (("█" if self.terminal.has_unicode else "#") * length).ljust(width)

    def share(self, memtime: float | None) -> str:
        return percent(memtime, self.totals["memtime"])

    @property
    def _owners(self) -> list[tuple[str, str]]:
        ranks, processes = self.totals["ranks"], self.totals["processes"]
        return [("rank", "mpi_rank")] * (ranks > 1) + [("process", "process")] * (
            processes > max(ranks, 1)
        )

    def separate(self) -> None:
        if not self._is_blank:
            self.terminal.say()
        self._is_blank = False
