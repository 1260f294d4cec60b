"""Threads and cores, and those among them that do the same work more slowly."""

from collections.abc import Iterator

from whymiss.profile.reader import Row
from whymiss.report import breakdown, tables
from whymiss.report.extract import Extract
from whymiss.report.sampled import figures
from whymiss.report.sheet import Sheet
from whymiss.report.terminal import Heading
from whymiss.report.terminal import figures as numeric
from whymiss.text import UNKNOWN, duration, number, plural, short

_MOST_TOLD = 4


def by_thread(sheet: Sheet) -> None:
    threads = sheet.rows("FROM threads WHERE machine = $1")
    facts = {(row["process"], row["thread"]): row for row in threads}
    paces = {(row["process"], row["id"]): row for row in _paces(sheet, "thread")}
    is_timer = sheet.sampler == "timer"

    def label(row: Row) -> list[str]:
        key = row["process"], row["thread"]
        own = facts.get(key, {})
        cells = [*map(number, key), short(own.get("name"))]
        cells += [number(own.get("cpu")), number(own.get("node"))]
        return [*cells, *[duration(own.get("cpu_seconds"))] * is_timer, _slowdown(paces.get(key))]

    headings = [*numeric("process", "thread"), Heading("name"), *numeric("CPU", "node")]
    headings += numeric(*["CPU time"] * is_timer, "vs. others")
    tables.with_objects(sheet, breakdown.BY_THREAD, headings, label)
    _conclude(sheet, "thread")


def by_core(sheet: Sheet) -> None:
    if not sheet.sampler:
        sheet.say("A simulation's cores are all alike; --by thread shows where each thread ran.")
        return
    rows = sheet.first_rows(
        """
        SELECT cpu, core, node, count(DISTINCT thread) AS threads, sum(samples) AS samples,
            sum(memtime) AS memtime, sum(cycles) AS cycles, sum(timed) AS timed
        FROM sample_groups WHERE machine = $1 GROUP BY ALL
        """,
        "memtime DESC, cpu",
    )
    paces = {row["id"]: row for row in _paces(sheet, "cpu")}
    sheet.table(
        numeric(
            "CPU", "core", "node", "threads", "memory time", "samples", "latency", "vs. others"
        ),
        (
            [
                *(number(row[name]) for name in ("cpu", "core", "node")),
                number(row["threads"] or None),
                sheet.share(row["memtime"]),
                figures.samples(row["samples"]),
                figures.mean(row["cycles"], row["timed"]),
                _slowdown(paces.get(row["cpu"])),
            ]
            for row in rows
        ),
        rows,
    )
    _conclude(sheet, "cpu")


def remarks(sheet: Sheet) -> Iterator[str]:
    if sheet.sampler != "timer":  # which cannot compare cores
        yield from slow_ones(sheet, "cpu", 1)


def slow_ones(extract: Extract, unit: str, most: int = _MOST_TOLD) -> Iterator[str]:
    slow = [row for row in _paces(extract, unit) if row["is_slow"]]
    for row in slow[:most]:
        who = f"{'CPU' if unit == 'cpu' else 'Thread'} {row['id']}"
        if extract.sampler == "timer":
            yield (
                f"{who} spends {row['slowdown']:.1f} times as long as the others in the same "
                "functions: it has more work, or does it more slowly."
            )
        else:
            yield (
                f"{who} does the same work more slowly: {row['latency']:.0f} cycles an access, "
                f"where the others take {row['expected']:.0f}."
            )
    if slow[most:]:
        yield f"{plural(len(slow) - most, 'other is', 'others are')} slow too."


def comparison(extract: Extract, unit: str) -> str:
    """What the column "vs. others" is."""
    if extract.sampler != "timer":
        return (
            "vs. others: its latency over that of the others, for the same instructions and data."
        )
    if unit == "cpu":
        return "A timer counts no work, so it cannot compare the speeds of cores."
    return "vs. others: its time over that of the other threads, in the same functions."


def _paces(extract: Extract, unit: str) -> list[Row]:
    sql = "FROM paces WHERE machine = $1 AND unit = $2 ORDER BY slowdown DESC, id"
    return extract.rows(sql, unit)


def _slowdown(pace: Row | None) -> str:
    return f"{'slow ' * pace['is_slow']}{pace['slowdown']:.2f}x" if pace else UNKNOWN


def _conclude(sheet: Sheet, unit: str) -> None:
    sheet.terminal.say(comparison(sheet, unit), "dim")
    for sentence in slow_ones(sheet, unit):
        sheet.terminal.say(sentence)
