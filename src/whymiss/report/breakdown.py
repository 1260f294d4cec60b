"""Divides a machine's memory time among variables, functions, lines or threads."""

from typing import NamedTuple

from whymiss.profile.error_bars import error_bars
from whymiss.profile.reader import Profile, Row
from whymiss.report.variables import KEYS as _OBJECT
from whymiss.report.variables import VARIABLES, with_variables

_ERRORS = "memtime_error", "share_error"
_PLACE = ("function", "file", "line")
_FUNCTION = ("function", "module")
_ALONG_CALLS = {
    "memtime": "memtime",
    "accesses": "coalesce(loads + stores, loads, stores)",
    **{name: name for name in ("l1_misses", "llc_misses", "tlb_misses")},
}
_MEASURES = _ALONG_CALLS | {
    "dram": "local_dram + remote_dram",
    **{name: name for name in ("samples", "contended", "remote_memtime")},
    "cycles": "latency * samples",
    "timed": "CASE WHEN latency IS NOT NULL THEN samples END",
    **{name: name for name in ("remote_dram", "false_sharing_misses", "true_sharing_misses")},
}
_SUMS, _SUMS_ALONG_CALLS = (
    ", ".join(f"sum({value}) AS {name}" for name, value in measures.items())
    for measures in (_MEASURES, _ALONG_CALLS)
)


class Grouping(NamedTuple):
    keys: tuple[str, ...]  # what one row stands for
    hottest: tuple[str, ...]  # what is picked out as the costliest part of a row

    def key(self, row: Row) -> tuple[object, ...]:
        return tuple(row[key] for key in self.keys)


BY_OBJECT = Grouping(_OBJECT, _PLACE)
BY_FIELD = Grouping((*_OBJECT, "field"), _PLACE)
BY_FUNCTION = Grouping(_FUNCTION, _PLACE)
BY_FUNCTION_AND_OBJECT = Grouping((*_FUNCTION, *_OBJECT), _PLACE)
BY_LINE = Grouping(_PLACE, ("object",))
BY_INSTRUCTION = Grouping(("module", "address", *_PLACE), ("object",))
BY_THREAD = Grouping(("mpi_rank", "process", "thread"), ("object",))
BY_RANK = Grouping(("mpi_rank",), ("object",))


def totals(profile: Profile, machine: str) -> Row:
    [row] = profile.rows(
        f"SELECT {_SUMS}, count(DISTINCT (run, process, thread)) AS threads, "
        "count(DISTINCT (run, process)) AS processes, count(DISTINCT mpi_rank) AS ranks, "
        "min(mpi_rank) AS first_rank FROM costs WHERE machine = $1",
        [machine],
    )
    return row


def breakdown(
    profile: Profile, machine: str, grouping: Grouping, top: int | None, where: str = "true"
) -> list[Row]:
    """The costliest rows. `of` is how many there are in all."""
    keys, hottest = ", ".join(grouping.keys), ", ".join(grouping.hottest)
    sums = ", ".join(f"sum({measure}) AS {measure}" for measure in _MEASURES)
    costs, whole = f"{with_variables('costs')} WHERE ({where})", f"struct_pack({keys})"
    ranking, shown, count = "", "true", "count(*) OVER ()"
    if top and not profile.is_small:  # the parts of all rows would take much time and memory
        ranking = f"WITH ranked AS (SELECT {whole} AS whole, sum(memtime) FROM {costs} GROUP BY 1)"
        shown = f"{whole} IN (SELECT whole FROM (FROM ranked ORDER BY 2 DESC, 1 LIMIT $2))"
        count = "(SELECT count(*) FROM ranked)"
    rows = profile.rows(
        f"""
        {ranking}
        SELECT {keys}, {sums}, {count} AS of, first(part ORDER BY memtime DESC, part) AS hottest
        FROM (
            SELECT {keys}, struct_pack({hottest}) AS part, {_SUMS}
            FROM {costs} AND {shown} GROUP BY ALL
        )
        GROUP BY {keys} ORDER BY sum(memtime) DESC, {keys} LIMIT $2
        """,
        [machine, top],
    )
    if profile.stores("resamples"):
        errors = {grouping.key(row): row for row in _errors(profile, machine, keys)}
        for row in rows:
            row.update({name: errors.get(grouping.key(row), {}).get(name) for name in _ERRORS})
    return rows


def total_error(profile: Profile, machine: str) -> float | None:
    """Half the width of a 95% interval round the memory time, if that is an estimate."""
    errors = _errors(profile, machine, "") if profile.stores("resamples") else []
    return errors[0]["memtime_error"] if errors else None


def _errors(profile: Profile, machine: str, keys: str) -> list[Row]:
    return profile.rows(error_bars(keys, *map(with_variables, ("costs", "resamples"))), [machine])


def with_callees(profile: Profile, machine: str, top: int | None) -> list[Row]:
    """`own` is the memory time of the function alone, with the code that was inlined into it."""
    return profile.rows(
        f"""
        SELECT *, count(*) OVER () AS of
        FROM (
            SELECT function, module, {_SUMS_ALONG_CALLS} FROM functions
            WHERE machine = $1 GROUP BY ALL
        )
        LEFT JOIN (
            SELECT outer_function AS function, module, sum(memtime) AS own
            FROM costs WHERE machine = $1 GROUP BY ALL
        ) USING (function, module)
        ORDER BY memtime DESC, function, module LIMIT $2
        """,
        [machine, top],
    )


def object_sizes(
    profile: Profile, machine: str, where: str = "true"
) -> dict[tuple[object, ...], int | None]:
    """By the keys of BY_OBJECT."""
    sizes = f"SELECT {', '.join(_OBJECT)}, sum(peak_bytes) FROM ({VARIABLES})"
    _, rows = profile.stream(f"{sizes} WHERE {where} GROUP BY ALL", [machine])
    return {row[:-1]: row[-1] for row in rows}
