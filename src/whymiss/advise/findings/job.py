"""The findings of several runs together, from those of each.

An MPI job takes as long as its slowest rank. So only that rank's findings can speed it up, and each
only until another rank is the slowest. Other runs count one after another.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

from whymiss.advise.findings.finding import WIDEST_RANGE, Gain
from whymiss.profile.reader import Row


def job_findings(findings: Sequence[Row], seconds: Mapping[int, float]) -> list[Row]:
    """A finding has its `objects` in a list. `seconds` are each rank's, outside MPI."""
    slowest = max(seconds, key=seconds.__getitem__)
    if not seconds[slowest]:
        return []
    by_kind = defaultdict(list)
    for finding in findings:
        by_kind[finding["kind"]].append(finding)
    rows = [
        _job_wide(finding, by_kind[finding["kind"]], seconds)
        for finding in findings
        if finding["mpi_rank"] == slowest
    ]
    return _ranked([*rows, _imbalance(slowest, seconds)])


def series_findings(findings: Sequence[Row], seconds: Mapping[int, float]) -> list[Row]:
    """`seconds` are each run's. What several runs share is one finding."""
    groups: list[dict[int, Row]] = []
    for finding in sorted(findings, key=lambda row: -seconds[row["run"]]):
        for group in groups:
            first = next(iter(group.values()))
            is_same = all(first[name] == finding[name] for name in ("kind", "file", "certain"))
            if is_same and _is_alike(first, finding) and finding["run"] not in group:
                group[finding["run"]] = finding
                break
        else:
            groups.append({finding["run"]: finding})
    rows = []
    for group in groups:
        rows.append(next(iter(group.values())) | _together(group, seconds, sum))
        if ranks := [row["mpi_rank"] for row in group.values() if row.get("mpi_rank") is not None]:
            rows[-1]["ranks"] = ranks
    return _ranked(rows)


def _ranked(rows: Sequence[Row]) -> list[Row]:
    rated = [(_gain(row), row) for row in rows]
    rated.sort(key=lambda pair: pair[0].order)
    return [row | {"minor": gain.is_minor} for gain, row in rated if not gain.is_negligible]


def _gain(row: Row) -> Gain:
    return Gain(row["gain_low"], row["gain_high"], row["certain"])


def _job_wide(finding: Row, of_its_kind: Sequence[Row], seconds: Mapping[int, float]) -> Row:
    alike = {row["mpi_rank"]: row for row in reversed(of_its_kind) if _is_alike(row, finding)}
    alike[finding["mpi_rank"]] = finding
    return finding | _together(alike, seconds, max) | {"ranks": list(alike)}


def _together(
    alike: Mapping[int, Row],
    seconds: Mapping[int, float],
    whole: Callable[[Iterable[float]], float],
) -> Row:
    """The gain of all runs, if those in `alike` gain as it says."""

    def gain(end: str) -> float:
        after = (time / (alike[n][end] if n in alike else 1) for n, time in seconds.items())
        return whole(seconds.values()) / whole(after)

    return {end: gain(end) for end in ("gain_low", "gain_high")}


def _is_alike(one: Row, other: Row) -> bool:
    if one["objects"]:
        return not set(one["objects"]).isdisjoint(other["objects"])
    return all(one[name] == other[name] for name in ("file", "line"))


def _imbalance(slowest: int, seconds: Mapping[int, float]) -> Row:
    """Communication, which is not modelled, takes some of the gain."""
    ratio = seconds[slowest] * len(seconds) / sum(seconds.values())
    return {
        "kind": "imbalance",
        "cause": f"Rank {slowest} has {ratio:.2f} times the mean work of a rank, outside MPI.",
        "change": "Remap the work: divide it evenly among the ranks.",
        "gain_low": max(ratio**0.5, ratio / WIDEST_RANGE),
        "gain_high": ratio,
        "certain": True,
    }
