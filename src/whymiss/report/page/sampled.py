"""What the page needs to know of a profile that is made of samples."""

from typing import Any

from whymiss.profile.sample_views import FEW_SAMPLES
from whymiss.report.page.scope import Scope

SAMPLED_SUMS = """
    sum(samples)::DOUBLE AS samples, sum(latency * samples) AS cycles,
    sum(samples) FILTER (latency IS NOT NULL)::DOUBLE AS timed,
    sum(contended)::DOUBLE AS contended, sum(remote_memtime) AS remote_memtime
"""
# Each view, and the report that needs the same of the samples.
_NEEDS = {
    **dict.fromkeys(("addresses", "histograms", "sharing"), "range"),
    **dict.fromkeys(("diagram", "nodes", "pages"), "traffic"),
    **{name: name for name in ("latency", "locks", "reuse", "roofline")},
    "curves": "curve",
    "timeline": "phase",
    "topology": "topology",
    "what_if": "what-if",
}
_COUNTED = (
    *("l1_misses", "llc_misses", "read_bytes", "written_bytes", "remote_bytes"),
    *("instructions", "flops"),
)


def sampled_facts(scope: Scope) -> dict[str, Any]:
    from whymiss.report.sampled import estimate, lacks, sharing, workers

    missing = {view: lacks.lack(scope, report) for view, report in _NEEDS.items()}
    if not scope.has_rows("estimates"):
        missing["estimate"] = lacks.Lack(
            estimate.NO_ESTIMATE, lacks.command(scope, "sample --machine host")
        )
    return {
        "samples": scope.sampling["samples"],
        "fewSamples": FEW_SAMPLES,
        "lacks": {view: list(lack) for view, lack in missing.items() if lack},
        "sentences": {
            "contention": sharing.method(scope),
            "estimate": None if "estimate" in missing else estimate.explanation(scope),
            **{unit: workers.comparison(scope, unit) for unit in ("cpu", "thread")},
            "slow": [each for unit in ("cpu", "thread") for each in workers.slow_ones(scope, unit)],
        },
    }


def unknown_in_timeline(scope: Scope) -> set[str]:
    counts = ", ".join(f"count({name}) AS {name}" for name in _COUNTED)
    [known] = scope.rows(f"SELECT {counts} FROM timeline WHERE machine = $1")
    return {name for name in _COUNTED if not known[name]}
