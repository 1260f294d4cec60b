"""Sentences on what a profile did not see or could not name."""

import os
import re
import signal
from collections.abc import Iterator
from pathlib import Path

from whymiss.profile.reader import Profile, Row
from whymiss.report import sampled_caveats
from whymiss.report.extract import Extract
from whymiss.report.ranks import time_in_mpi
from whymiss.symbols.libraries import MPI_FILE, is_runtime
from whymiss.text import numbered, percent

_MOST = 5  # sentences of one kind
_WORTH_A_REBUILD = 0.05  # share of memory time
_CROWDED = 1.5  # threads at work on one CPU, on average
_MUCH_POLLING = 0.05  # share of memory time


def unseen(profile: Profile, machine: str) -> Iterator[str]:
    yield from missing_ranks(profile)
    yield from sampled_caveats.losses(Extract(profile, machine))
    endings = profile.rows(
        "SELECT partial, exit_status, list(mpi_rank) FILTER (mpi_rank IS NOT NULL) AS ranks "
        "FROM runs WHERE machine = $1 GROUP BY ALL ORDER BY min(run)",
        [machine],
    )
    for run in endings:
        ending = _ending(run["exit_status"])
        if run["ranks"]:
            ending += f" on {numbered('rank', run['ranks'])}"
        if run["partial"]:
            yield f"The profile is partial: the program {ending}."
        elif run["exit_status"]:
            yield f"The program {ending}."
    children = profile.rows(
        "SELECT executable, reason, count(*) AS times FROM unfollowed WHERE machine = $1 "
        "GROUP BY ALL ORDER BY times DESC, executable, reason",
        [machine],
    )
    yield from _at_most([_unfollowed(child) for child in children], "unfollowed")
    notes = profile.rows("SELECT note FROM notes WHERE machine = $1", [machine])
    yield from _at_most(list(dict.fromkeys(row["note"] for row in notes)), "notes")


def displaced(path: Path, instead_of: Path) -> str:
    return (
        f"{instead_of} was taken, was unwritable or holds a complete run where this is partial, "
        f"so the profile is {path}."
    )


def missing_ranks(profile: Profile) -> Iterator[str]:
    if ranks := profile.missing_ranks:
        yield (
            f"The profile lacks {numbered('rank', ranks)}: still running, killed, "
            "or without this directory."
        )


def of_memory_time(extract: Extract) -> Iterator[str]:
    if (memtime := extract.totals["memtime"]) and not extract.foreign_format:
        yield from naming(extract.profile, extract.machine, memtime)
        yield from polling(time_in_mpi(extract), memtime)
        if not extract.sampler:
            yield from crowding(extract)
    if extract.sampler:
        yield from sampled_caveats.limits(extract)


def naming(profile: Profile, machine: str, memtime: float) -> Iterator[str]:
    rows = profile.rows(
        """
        WITH bare AS (SELECT module FROM costs GROUP BY module HAVING count(line) = 0)
        SELECT
            coalesce(needs_debug_info, CASE WHEN module IN (FROM bare) THEN module END) AS module,
            sum(memtime) AS memtime, coalesce(sum(memtime) FILTER (NOT named), 0) AS unnamed
        FROM costs LEFT JOIN objects USING (run, object_id)
        WHERE costs.machine = $1 GROUP BY 1 ORDER BY 2 DESC, 1
        """,
        [machine],
    )
    if unnamed := sum(row["unnamed"] for row in rows):
        yield f"{percent(unnamed, memtime)} of memory time has no name."
    else:
        yield "All memory time has a name."
    bare = [
        row
        for row in rows
        if _can_be_rebuilt(row["module"] or "") and row["memtime"] >= _WORTH_A_REBUILD * memtime
    ]
    if bare:
        files = ", ".join(os.path.basename(row["module"]) for row in bare)
        share = percent(sum(row["memtime"] for row in bare), memtime)
        yield (
            f"Build {files} with -g, or install debug symbols, "
            f"for the variables, fields and lines behind {share} of memory time."
        )


def polling(in_mpi: float, memtime: float) -> Iterator[str]:
    if in_mpi >= _MUCH_POLLING * memtime:
        yield (
            f"{percent(in_mpi, memtime)} of memory time is inside MPI, whose polling depends on "
            "this computer's timing. It is least where each rank has two idle CPUs."
        )


def crowding(extract: Extract) -> Iterator[str]:
    if extract.totals["threads"] == extract.totals["processes"]:
        return
    [row] = extract.rows(
        """
        SELECT max(crowd) AS crowd FROM (
            SELECT sum(ended - started - waited) / nullif(max(ended) - min(started), 0) AS crowd
            FROM threads WHERE machine = $1 GROUP BY run, process, cpu
        )
        """
    )
    if (row["crowd"] or 0) >= _CROWDED:
        yield (
            "Several threads worked on one CPU at once. They share its caches, so sharing among "
            "them is not seen, and do not slow each other; a --machine with more CPUs avoids that."
        )


def _can_be_rebuilt(module: str) -> bool:
    """Not a run-time library, nor code that has no file, such as [vdso]."""
    return module.startswith("/") and not is_runtime(module) and not re.search(MPI_FILE, module)


def _ending(status: int | None) -> str:
    if not status:
        return "was not seen to its end"
    if status > 0:
        return f"exited with status {status}"
    names = {member.value: member.name for member in signal.Signals}
    return f"was killed by {names.get(-status, f'signal {-status}')}"


def _unfollowed(child: Row) -> str:
    times = f" ({child['times']} times)" if child["times"] > 1 else ""
    return f"Not profiled: {child['executable']}{times}: {child['reason'].rstrip('.')}."


def _at_most(sentences: list[str], view: str) -> Iterator[str]:
    yield from sentences[:_MOST]
    if len(sentences) > _MOST:
        yield f"The view `{view}` has {len(sentences) - _MOST} more of these."
