"""Locks, barriers and the phases between barriers."""

from collections.abc import Iterator

from whymiss.profile.reader import Row
from whymiss.report import variables
from whymiss.report.sheet import Sheet
from whymiss.report.terminal import Heading, figures
from whymiss.report.variables import VARIABLE, with_variables
from whymiss.text import UNKNOWN, count, duration, percent, short, spans, where

_CALL = f"kind, {VARIABLE}, field, function, file, line"
_NOT_MODELLED = "This profile has no simulated clocks; run the program again."
_NONE_SEEN = (
    "The program used no locks or barriers of the C library or OpenMP. "
    "--by thread shows any waiting for others, such as Rust's."
)
_TRAFFIC = "memory lines", "remote", "new pages"
_COSTLY_LOCK = 0.05  # share of all threads' time
_COSTLY_BARRIER = 0.1


def by_lock(sheet: Sheet) -> None:
    locks, barriers = _locks(sheet), _barriers(sheet)
    if locks:
        titles = "uses", "contended", "wait", "mean wait", "peak wait", "mean hold", "peak hold"
        sheet.table(
            [Heading("lock"), Heading("kind"), *figures(*titles), Heading("line")],
            (
                [
                    name,
                    row["kind"],
                    count(row["uses"]),
                    percent(row["contended"], row["uses"]),
                    *_waits(row),
                    duration(_mean(row, "hold")),
                    duration(row["peak_hold"]),
                    where(row),
                ]
                for row, name in zip(locks, _names(locks), strict=True)
            ),
            locks,
            spare=("peak hold", "peak wait", "mean wait", "kind"),
        )
    if barriers:
        titles = "threads", "arrivals", "wait", "mean wait", "peak wait", "imbalance", "slowest"
        sheet.table(
            [Heading("barrier"), Heading("kind"), *figures(*titles), Heading("line")],
            (
                [
                    name,
                    row["kind"],
                    count(row["threads"]),
                    count(row["uses"]),
                    *_waits(row),
                    percent(row["imbalance"], 1),
                    str(row["slowest_thread"]),
                    where(row),
                ]
                for row, name in zip(barriers, _names(barriers), strict=True)
            ),
            barriers,
            spare=("peak wait", "arrivals", "mean wait", "threads"),
        )
    if not locks and not barriers:
        known = _thread_time(sheet) is not None
        sheet.say(_NONE_SEEN if known else _NOT_MODELLED)


def by_phase(sheet: Sheet) -> None:
    """Phases that begin at one line are added up, as those of ranks or of an unrolled loop."""
    rows = sheet.first_rows(
        """
        SELECT min(phase) AS phase, list(DISTINCT phase) AS phases, function, file, line, after,
            label, sum(count) AS count, sum(seconds) AS seconds,
            sum(sum(seconds)) OVER () AS all_seconds,
            sum(lines) AS lines, sum(remote) AS remote, sum(placed) AS placed
        FROM phases
        LEFT JOIN (
            SELECT run, process, phase, sum(reads + writes) AS lines,
                coalesce(sum(reads + writes) FILTER (from_node != to_node), 0) AS remote
            FROM node_traffic GROUP BY ALL
        ) USING (run, process, phase)
        LEFT JOIN (SELECT run, process, phase, sum(pages) AS placed FROM first_touches GROUP BY ALL)
            USING (run, process, phase)
        WHERE machine = $1
        GROUP BY function, file, line, after, label, if(line IS NULL AND label IS NULL, phase, NULL)
        """,
        "seconds DESC, phase, file, line, function",
    )
    if not rows:
        sheet.say(_NOT_MODELLED)
        return
    # On a machine with one node, traffic is not kept by phase.
    traffic = _TRAFFIC if any(row["lines"] for row in rows) else ()
    sheet.table(
        [*figures("phase"), Heading("begins"), *figures("times", "time", "share", *traffic)],
        (
            [
                spans(row["phases"]),
                _beginning(row),
                count(row["count"]),
                duration(row["seconds"]),
                percent(row["seconds"], row["all_seconds"]),
                *(_traffic(row) if traffic else ()),
            ]
            for row in sorted(rows, key=lambda row: row["phase"])
        ),
        rows,
        spare=traffic[-1:],
    )


def remarks(sheet: Sheet) -> Iterator[str]:
    if sheet.totals["threads"] == sheet.totals["processes"] or not (time := _thread_time(sheet)):
        return
    held = [row for row in _locks(sheet) if row["hold"] is not None]
    for row, name in zip(held[:1], _names(held), strict=False):
        if row["wait"] >= _COSTLY_LOCK * time:
            lock = f"a {row['kind']} lock" if name == UNKNOWN else name
            share = percent(row["wait"], time)
            yield f"Threads spend {share} of their time waiting for {lock} at {where(row)}."
    for row in _barriers(sheet)[:1]:
        if row["wait"] >= _COSTLY_BARRIER * time:
            barrier = "end of the region" if row["kind"] == "region" else "barrier"
            yield (
                f"Threads spend {percent(row['wait'], time)} of their time waiting at the "
                f"{barrier} at {where(row)}; thread {row['slowest_thread']} waits least."
            )


def _traffic(phase: Row) -> list[str]:
    lines, remote, placed = phase["lines"], phase["remote"], phase["placed"]
    return [count(lines or 0), percent(remote, lines), count(placed or 0)]


def _beginning(phase: Row) -> str:
    if not phase["phase"]:
        return "the start"
    place = f"after {where(phase)}" if phase["after"] else where(phase)
    if phase["label"]:
        return f"{phase['label']}: {place}" if phase["function"] else str(phase["label"])
    return place


def _locks(sheet: Sheet) -> list[Row]:
    return sheet.first_rows(
        f"""
        SELECT {_CALL}, sum(acquisitions) AS uses, sum(contended) AS contended, sum(wait) AS wait,
            max(peak_wait) AS peak_wait, sum(hold) AS hold, max(peak_hold) AS peak_hold
        FROM {with_variables("locks")} GROUP BY ALL
        """,
        f"wait DESC, uses DESC, {_CALL}",
    )


def _barriers(sheet: Sheet) -> list[Row]:
    return sheet.first_rows(
        f"""
        SELECT {_CALL}, sum(threads) AS threads, sum(arrivals) AS uses, sum(wait) AS wait,
            max(peak_wait) AS peak_wait, avg(imbalance) AS imbalance,
            first(slowest_thread ORDER BY wait DESC, run, process) AS slowest_thread
        FROM {with_variables("barriers")} GROUP BY {_CALL}
        """,
        f"wait DESC, uses DESC, {_CALL}",
    )


def _thread_time(sheet: Sheet) -> float | None:
    [row] = sheet.rows("SELECT sum(ended - started) AS seconds FROM threads WHERE machine = $1")
    return None if row["seconds"] is None else float(row["seconds"])


def _names(rows: list[Row]) -> Iterator[str]:
    for row, name in zip(rows, variables.names(rows), strict=True):
        yield f"{name}.{short(row['field'])}" if row["field"] else name


def _waits(row: Row) -> list[str]:
    return [duration(row["wait"]), duration(_mean(row, "wait")), duration(row["peak_wait"])]


def _mean(row: Row, total: str) -> float | None:
    return None if row[total] is None or not row["uses"] else float(row[total] / row["uses"])
