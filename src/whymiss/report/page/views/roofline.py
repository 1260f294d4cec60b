"""The intervals, which the timeline uses too, and the roofline's regimes and verdict."""

from whymiss.advise.roofline import Regime, read_roofline
from whymiss.report.page.packing import Table
from whymiss.report.page.sampled import unknown_in_timeline
from whymiss.report.page.scope import Scope
from whymiss.report.roofline import verdict

_MOST_INTERVALS = 10_000
_AS_THEY_ARE = (
    *("rank", "process", "thread", "core", "node", "phase", "function", "started", "ended"),
    *("memtime", "seconds", "accesses", "l1_misses", "llc_misses", "tlb_misses"),
    *("read_bytes", "written_bytes", "remote_bytes", "instructions", "flops"),
)


def tables(scope: Scope) -> dict[str, Table]:
    roofline = read_roofline(scope.profile, scope.machine, scope.room(_MOST_INTERVALS))
    if not roofline:
        return {}
    points = roofline.points
    file_names = {row["file"]: row["file_name"] for row in scope.profile.rows("FROM file_labels")}

    def label(file: str | None, line: int | None) -> str | None:
        return f"{file_names[file]}:{line}" if file and line else None

    def described(regime: Regime) -> dict[str, object]:
        figures = (
            "name",
            "share",
            "runs",
            "threads",
            "flop_rate",
            "bandwidth",
            "intensity",
            "latency",
        )
        return {
            **{name: getattr(regime, name) for name in figures},
            "shared_bandwidth": regime.roofs.shared_bandwidth,
            "limit": regime.limit.value,
            "hottest": label(regime.place["file"], regime.place["line"]),
        }

    unknown = unknown_in_timeline(scope) if scope.sampler else set()
    timeline = Table(
        {
            **{name: points[name] for name in _AS_THEY_ARE if name not in unknown},
            "line": list(map(label, points["file"].tolist(), points["line"].tolist())),
            "regime": roofline.regime_of,
        }
    )
    if roofline.joined > 1:
        timeline.folded = f"Each thread's intervals are joined {roofline.joined} at a time."
    if unknown & {"flops", "read_bytes"}:
        return {"timeline": timeline}
    return {
        "timeline": timeline,
        "regimes": Table.of_rows(list(map(described, roofline.regimes))),
        "verdict": Table({"paragraph": verdict(roofline)}),
    }
