"""Histograms of latency: overall, by address and by level."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from whymiss.profile.reader import Row
from whymiss.report import breakdown, variables
from whymiss.report.sampled import figures
from whymiss.report.sheet import PARTS, Sheet
from whymiss.report.terminal import Heading
from whymiss.report.terminal import figures as numeric
from whymiss.report.variables import VARIABLE, with_variables
from whymiss.text import UNKNOWN, percent, short

_BAR = 24
_SHADES = {True: " ▁▂▃▄▅▆▇█", False: " .:-=+*#@"}  # by whether the terminal has Unicode


def by_latency(sheet: Sheet) -> None:
    rows = sheet.rows(
        """
        SELECT low, high, sum(samples) AS samples, sum(accesses) AS accesses,
            sum(cycles) AS cycles, first(level ORDER BY accesses DESC, level) AS level,
            first(object ORDER BY cycles DESC, object) AS object
        FROM latencies WHERE machine = $1 GROUP BY ALL ORDER BY low
        """
    )
    accesses, cycles = (sum(row[name] for row in rows) for name in ("accesses", "cycles"))
    most = max((row["accesses"] for row in rows), default=0)
    sheet.table(
        [
            *numeric("cycles", "samples", "accesses"),
            Heading(""),
            *numeric("of all cycles"),
            Heading("most from"),
            Heading("costliest variable"),
        ],
        (
            [
                f"{row['low']}-{row['high']}",
                figures.samples(row["samples"]),
                percent(row["accesses"], accesses),
                sheet.bar(row["accesses"], most, _BAR),
                percent(row["cycles"], cycles),
                short(row["level"]),
                short(row["object"]),
            ]
            for row in rows
        ),
        spare=("most from", ""),
    )


def by_address(sheet: Sheet) -> None:
    costliest = breakdown.breakdown(sheet.profile, sheet.machine, breakdown.BY_OBJECT, sheet.top)
    chosen = costliest[: PARTS if sheet.top else None]
    parts: defaultdict[tuple[object, ...], list[Row]] = defaultdict(list)
    for row in sheet.rows(
        f"""
        SELECT {VARIABLE}, unit, start, width, sum(samples) AS samples, sum(memtime) AS memtime,
            sum(cycles) AS cycles, sum(samples) FILTER (low IS NOT NULL) AS timed,
            list((low, samples)) FILTER (low IS NOT NULL) AS buckets
        FROM {with_variables("address_latencies")} WHERE list_contains($2::BIGINT[], variable_id)
        GROUP BY {VARIABLE}, object_id, unit, start, width ORDER BY object_id, unit, start
        """,
        [row["variable_id"] for row in chosen],
    ):
        parts[variables.key(row)].append(row)
    if not parts:
        sheet.say("These samples have no data addresses; `whymiss run` provides them.")
        return
    lows = {low for own in parts.values() for row in own for low, _ in row["buckets"] or ()}
    scale = [1 << n for n in range(max(lows, default=0).bit_length()) if 1 << n >= min(lows)]

    def lines() -> Iterator[list[str]]:
        for row, name in zip(chosen, variables.names(chosen), strict=True):
            own = parts[variables.key(row)]
            if own:
                yield [name, sheet.share(row["memtime"]), "", *["", ""] * bool(scale)]
            for part in own:
                cells = [f"  {_span(part)}", sheet.share(part["memtime"])]
                cells.append(figures.samples(part["samples"]))
                if scale:
                    cells.append(figures.mean(part["cycles"], part["timed"]))
                    cells.append(_histogram(sheet, part["buckets"] or [], scale))
                yield cells

    headings = [Heading("variable and part"), *numeric("memory time", "samples")]
    if scale:
        headings += [
            *numeric("latency"),
            Heading(f"{scale[0]} to {2 * scale[-1]} cycles, doubling"),
        ]
    sheet.table(headings, lines(), chosen)


def by_level(sheet: Sheet) -> None:
    rows = sheet.rows(
        """
        SELECT level, sum(samples) AS samples, sum(memtime) AS memtime, sum(cycles) AS cycles,
            sum(timed) AS timed
        FROM sample_groups WHERE machine = $1 GROUP BY ALL ORDER BY memtime DESC, level
        """
    )
    sheet.table(
        [Heading("served by"), *numeric("memory time", "samples", "latency")],
        (
            [
                row["level"] or UNKNOWN,
                sheet.share(row["memtime"]),
                figures.samples(row["samples"]),
                figures.mean(row["cycles"], row["timed"]),
            ]
            for row in rows
        ),
    )


def _span(part: Row) -> str:
    first, last = part["start"], part["start"] + part["width"] - 1
    if part["unit"] == "address":
        return f"{first:#x}-{last:#x}"
    return f"{'bytes' if part['unit'] == 'offset' else 'elements'} {first:,}-{last:,}"


def _histogram(sheet: Sheet, buckets: list[tuple[int, int]], scale: list[int]) -> str:
    counts: Counter[int] = Counter()
    for low, samples in buckets:
        counts[low] += samples
    shades, most = _SHADES[sheet.terminal.has_unicode], max(counts.values(), default=1)
    return "|" + "".join(shades[-(-counts[low] * 8 // most)] * 2 for low in scale) + "|"
