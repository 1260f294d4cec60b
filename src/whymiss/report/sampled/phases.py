"""Phases as samples show them: stretches of time in which one function is the hottest."""

from whymiss.report.sampled import figures
from whymiss.report.sheet import Sheet
from whymiss.report.terminal import Heading
from whymiss.report.terminal import figures as numeric
from whymiss.text import duration, short, where

PHASES = """
    WITH intervals AS (
        SELECT started, ended, sum(samples) AS samples, sum(memtime) AS memtime,
            first(struct_pack(function, file, line) ORDER BY samples DESC, function, line) AS place
        FROM (
            SELECT started, ended, function, file, line, sum(samples) AS samples,
                sum(memtime) AS memtime
            FROM timeline WHERE machine = $1 GROUP BY ALL
        )
        GROUP BY ALL
    ),
    marked AS (
        SELECT *, place.function IS DISTINCT FROM lag(place.function) OVER (ORDER BY started)
            AS begins
        FROM intervals
    )
    SELECT min(started) AS started, max(ended) AS ended, sum(samples) AS samples,
        sum(memtime) AS memtime, first(place ORDER BY memtime DESC, started) AS place
    FROM (SELECT *, sum(begins::INTEGER) OVER (ORDER BY started) AS phase FROM marked)
    GROUP BY phase
"""


def by_phase(sheet: Sheet) -> None:
    rows = sheet.first_rows(PHASES, "ended - started DESC, started")
    sheet.table(
        [
            *numeric("from", "for", "memory time", "samples"),
            Heading("hottest function"),
            Heading("hottest line"),
        ],
        (
            [
                duration(row["started"]),
                duration(row["ended"] - row["started"]),
                sheet.share(row["memtime"]),
                figures.samples(row["samples"]),
                short(row["place"]["function"]),
                where(row["place"]),
            ]
            for row in sorted(rows, key=lambda row: row["started"])
        ),
        rows,
    )
    sheet.terminal.say("Here a phase is a stretch in which one function is the hottest.", "dim")
