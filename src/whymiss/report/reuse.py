"""Each variable's working set, and how its reuse distances are spread."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator

from whymiss.machine.units import format_size
from whymiss.report import variables
from whymiss.report.sheet import Sheet
from whymiss.report.terminal import Heading, figures
from whymiss.sweep.fitting import TOLERATED, working_set
from whymiss.text import count, percent

WORKING_SET = (
    f"In a core's own cache of the working set's size, at most {TOLERATED:.1%} of a variable's "
    "accesses miss, first uses apart."
)
_LEAST_SHARE = 0.002  # of the first variable's far accesses, to be shown unless all are
_BANDS = (4 << 10, 32 << 10, 256 << 10, 2 << 20, 16 << 20)  # the distances at which columns end


def by_reuse(sheet: Sheet) -> None:
    if not sheet.has_rows("reuse"):
        sheet.say("There are no reuse distances for this machine; `replay --reuse` measures them.")
        return
    variable = variables.VARIABLE
    histograms: dict[tuple[object, ...], Counter[int]] = defaultdict(Counter)
    for row in sheet.rows(f"SELECT * FROM {variables.with_variables('reuse')}"):
        histograms[variables.key(row)][row["distance"] or 0] += row["accesses"]
    rows = sheet.rows(
        f"SELECT {variable}, sum(touched_bytes) AS touched, bool_or(estimated) AS estimated, "
        f"count(*) OVER () AS of FROM {variables.with_variables('working_sets')} "
        f"GROUP BY {variable} ORDER BY ALL"
    )
    far = {key: _beyond(histogram, _BANDS[0]) for key, histogram in histograms.items()}
    least = _LEAST_SHARE * max(far.values()) if sheet.top else 0
    rows.sort(key=lambda row: -far[variables.key(row)])
    rows = [row for row in rows if far[variables.key(row)] >= least][: sheet.top]

    def lines() -> Iterator[list[str]]:
        for row, name in zip(rows, variables.names(rows), strict=True):
            histogram = histograms[variables.key(row)]
            size = "~" * row["estimated"] + format_size(working_set(histogram))
            shares = (percent(part, histogram.total()) for part in _bands(histogram))
            yield [name, format_size(row["touched"]), size, count(histogram.total()), *shares]

    sheet.say("Accesses by reuse distance: the smallest LRU cache in which they would hit.")
    titles = [*map(format_size, _BANDS), "more", "first use"]
    headings = [Heading("variable"), *figures("touched", "working set", "accesses", *titles)]
    sheet.table(headings, lines(), rows, spare=("accesses", "touched"))
    sheet.terminal.say(WORKING_SET, "dim")
    if any(row["estimated"] for row in rows):
        sheet.terminal.say("~ Its longest distances are estimated from a sample of lines.", "dim")


def _beyond(histogram: Counter[int], size: int) -> int:
    """The misses of a cache of that size."""
    return sum(count for distance, count in histogram.items() if not 0 < distance <= size)


def _bands(histogram: Counter[int]) -> list[int]:
    misses = [histogram.total(), *(_beyond(histogram, size) for size in _BANDS), histogram[0], 0]
    return [more - fewer for more, fewer in itertools.pairwise(misses)]
