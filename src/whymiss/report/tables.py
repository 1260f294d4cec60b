"""The tables of a report, one for each choice of --by."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence

from whymiss.machine.units import format_size
from whymiss.profile.reader import Profile, Row
from whymiss.report import breakdown
from whymiss.report.breakdown import Grouping
from whymiss.report.terminal import Heading, Terminal, figures
from whymiss.report.text import UNKNOWN, count, percent

_BAR = 8
_ROOMY = 110  # a narrower terminal does without the bar and the count of accesses
_LONGEST_NAME = 100  # C++ templates run to thousands of characters
_PARTS = 4  # how many fields of a variable, or variables of a function, are shown unless all are


class Tables:
    """Each method prints a table and returns how many rows it left out."""

    def __init__(self, terminal: Terminal, profile: Profile, machine: str, top: int | None) -> None:
        self._terminal, self._profile, self._machine, self._top = terminal, profile, machine, top
        self._roomy = terminal.width >= _ROOMY
        self.totals = breakdown.totals(profile, machine)

    def by_object(self, least_share: float = 0) -> int:
        rows = self._rows(breakdown.BY_OBJECT)
        least = least_share * (self.totals["memtime"] or 0)
        rows[1:] = [row for row in rows[1:] if (row["memtime"] or 0) >= least]
        fields = self._parts(breakdown.BY_OBJECT, breakdown.BY_FIELD, "field IS NOT NULL")
        sizes = breakdown.object_sizes(self._profile, self._machine)

        def lines() -> Iterator[list[str]]:
            for row, name in zip(rows, _object_names(rows), strict=True):
                size = sizes.get(breakdown.BY_OBJECT.key(row))
                yield [name, format_size(size) if size else UNKNOWN, *self._with_line(row)]
                for field in fields(row):
                    yield [f"  .{_short(field['field'])}", "", *self._with_line(field)]

        first = [Heading("variable"), *figures("size")]
        self._terminal.table([*first, *self._headings, Heading("hottest line")], lines())
        return _left_out(rows)

    def by_function(self) -> int:
        return self._functions(lambda row: [])

    def by_function_and_object(self) -> int:
        return self._functions(self._parts(breakdown.BY_FUNCTION, breakdown.BY_FUNCTION_AND_OBJECT))

    def with_callees(self) -> int:
        rows = breakdown.with_callees(self._profile, self._machine, self._top)
        self._terminal.table(
            [Heading("function with callees"), *self._headings, *figures("own time")],
            (
                [_short(row["function"]), *self._costs(row), self._share(row["own"] or 0)]
                for row in rows
            ),
        )
        return _left_out(rows)

    def by_line(self) -> int:
        return self._with_objects(
            breakdown.BY_LINE,
            [Heading("line"), Heading("function")],
            lambda row: [_source_line(row) or UNKNOWN, _short(row["function"])],
        )

    def by_thread(self) -> int:
        return self._with_objects(
            breakdown.BY_THREAD,
            figures("process", "thread"),
            lambda row: [str(row["process"]), str(row["thread"])],
        )

    def by_level(self) -> int:
        counts = "loads", "stores", "hits", "misses", "cold", "capacity", "conflict"
        sums = ", ".join(f"sum({name}) AS {name}" for name in (*counts, "bytes_in", "bytes_out"))
        rows = self._profile.rows(
            f"SELECT level, {sums} FROM levels WHERE machine = $1 GROUP BY level ORDER BY level",
            [self._machine],
        )
        self._terminal.table(
            [Heading("cache"), *figures(*counts, "bytes in", "bytes out")],
            (
                [
                    f"L{row['level']}",
                    *(count(row[name]) for name in (*counts, "bytes_in", "bytes_out")),
                ]
                for row in rows
            ),
        )
        return 0

    def _functions(self, objects: Callable[[Row], list[Row]]) -> int:
        rows = self._rows(breakdown.BY_FUNCTION)

        def lines() -> Iterator[list[str]]:
            for row in rows:
                yield [_short(row["function"]), *self._with_line(row)]
                parts = objects(row)
                for part, name in zip(parts, _object_names(parts), strict=True):
                    yield [f"  {name}", *self._with_line(part)]

        self._terminal.table(
            [Heading("function"), *self._headings, Heading("hottest line")], lines()
        )
        return _left_out(rows)

    def _with_objects(
        self, grouping: Grouping, headings: list[Heading], label: Callable[[Row], list[str]]
    ) -> int:
        rows = self._rows(grouping)
        self._terminal.table(
            [*headings, *self._headings, Heading("hottest variable")],
            ([*label(row), *self._costs(row), _short(row["hottest"]["object"])] for row in rows),
        )
        return _left_out(rows)

    def _rows(self, grouping: Grouping) -> list[Row]:
        return breakdown.breakdown(self._profile, self._machine, grouping, self._top)

    def _parts(
        self, whole: Grouping, part: Grouping, where: str = "true"
    ) -> Callable[[Row], list[Row]]:
        parts = defaultdict(list)
        for row in breakdown.breakdown(self._profile, self._machine, part, None, where):
            parts[whole.key(row)].append(row)
        return lambda row: parts[whole.key(row)][: _PARTS if self._top else None]

    @property
    def _headings(self) -> list[Heading]:
        titles = ["memory time", "accesses"] if self._roomy else ["time"]
        return figures(*titles, "L1 miss", "LLC miss", "TLB miss")

    def _costs(self, row: Row) -> list[str]:
        share = self._share(row["memtime"])
        rates = [percent(row[f"{level}_misses"], row["accesses"]) for level in ("l1", "llc", "tlb")]
        if not self._roomy:
            return [share, *rates]
        length = round(_BAR * (row["memtime"] or 0) / (self.totals["memtime"] or 1))
        bar = ("█" if self._terminal.has_unicode else "#") * length
        return [f"{bar:{_BAR}} {share:>6}", count(row["accesses"]), *rates]

    def _with_line(self, row: Row) -> list[str]:
        place = row["hottest"]
        return [*self._costs(row), _source_line(place) or _short(place["function"])]

    def _share(self, memtime: float | None) -> str:
        return percent(memtime, self.totals["memtime"])


def _object_names(rows: Sequence[Row]) -> Iterator[str]:
    """Adds to each namesake the first of its traits that no other has."""
    traits = [_traits(row) for row in rows]
    uses = Counter(
        (row["object"], trait) for row, own in zip(rows, traits, strict=True) for trait in set(own)
    )
    for row, own in zip(rows, traits, strict=True):
        trait = next((trait for trait in own if uses[row["object"], trait] == 1), own[-1])
        yield _short(row["object"]) + (f" ({_short(trait)})" if trait else "")


def _traits(variable: Row) -> list[str]:
    """The briefest first, which is none."""
    storage, scope = variable["storage"], variable["scope"]
    line = _source_line({"file": variable["scope_file"], "line": variable["scope_line"]})
    both = f"{storage}, {line or scope}" if line or scope else None
    return ["", *filter(None, (storage, scope, line, both))]


def _source_line(place: Row) -> str | None:
    if place["file"] is None:
        return None
    name: str = os.path.basename(place["file"])
    return f"{name}:{place['line']}" if place["line"] else name


def _short(name: str | None) -> str:
    if name is None:
        return UNKNOWN
    half = _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[:half]}...{name[-half:]}"


def _left_out(rows: list[Row]) -> int:
    return rows[0]["of"] - len(rows) if rows else 0
