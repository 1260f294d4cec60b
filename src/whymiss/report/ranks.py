"""The ranks of an MPI job, and the spread between them."""

from collections.abc import Iterator

from whymiss.profile.reader import Row
from whymiss.report import breakdown, variables
from whymiss.report.extract import Extract
from whymiss.report.sheet import Sheet
from whymiss.report.tables import with_objects
from whymiss.report.terminal import Heading, figures
from whymiss.report.variables import VARIABLE, with_variables
from whymiss.symbols.libraries import MPI_FILE
from whymiss.text import duration, short

_UNEVEN = 1.1  # the most memory time of any rank, over the mean
# A rank with little to do polls while it waits, which would make it look the busiest.
_IN_MPI = f"coalesce(regexp_matches(module, '{MPI_FILE}'), false)"


def by_rank(sheet: Sheet) -> None:
    if not sheet.totals["ranks"]:
        sheet.say("This profile is not of an MPI job; `mpirun whymiss run ...` makes one.")
        return
    runs = sheet.rows("SELECT mpi_rank, host FROM runs WHERE machine = $1")
    hosts = {run["mpi_rank"]: run["host"] for run in runs}
    with_objects(
        sheet,
        breakdown.BY_RANK,
        [*figures("rank"), Heading("host")],
        lambda row: [str(row["mpi_rank"]), short(hosts.get(row["mpi_rank"]))],
    )
    rows = sheet.first_rows(_spread(sheet, VARIABLE), f"mean DESC, {VARIABLE}")
    whole = _whole(sheet)
    names = ["all"] * len(whole) + [*variables.names(rows)]
    sheet.table(
        [
            Heading("memory time outside MPI"),
            *figures("least", "mean", "most", "most/mean", "on rank"),
        ],
        (
            [
                name,
                *(duration(row[column]) for column in ("least", "mean", "most")),
                f"{row['most'] / (row['mean'] or 1):.2f}",
                str(row["slowest"]),
            ]
            for row, name in zip([*whole, *rows], names, strict=True)
        ),
        rows,
    )


def remarks(sheet: Sheet) -> Iterator[str]:
    for row in _whole(sheet) if sheet.totals["ranks"] > 1 else ():
        if row["most"] > _UNEVEN * row["mean"]:
            ratio = row["most"] / row["mean"]
            yield f"Rank {row['slowest']} has {ratio:.2f} times the mean memory time, outside MPI."


def time_in_mpi(sheet: Extract) -> float:
    if not sheet.totals["ranks"]:
        return 0
    [row] = sheet.rows(
        f"SELECT sum(memtime) AS memtime FROM costs WHERE machine = $1 AND {_IN_MPI}"
    )
    return float(row["memtime"] or 0)


def _whole(sheet: Sheet) -> list[Row]:
    return sheet.rows(_spread(sheet, "machine"))


def _spread(sheet: Sheet, keys: str) -> str:
    """A rank that never touched a variable counts as 0."""
    ranks = sheet.totals["ranks"]
    return f"""
        SELECT {keys}, CASE WHEN count(*) < {ranks} THEN 0 ELSE min(memtime) END AS least,
            sum(memtime) / {ranks} AS mean, max(memtime) AS most,
            first(mpi_rank ORDER BY memtime DESC, mpi_rank) AS slowest
        FROM (
            SELECT {keys}, mpi_rank, sum(memtime) AS memtime
            FROM {with_variables("costs")} WHERE NOT {_IN_MPI} GROUP BY ALL
        )
        GROUP BY {keys}
    """
