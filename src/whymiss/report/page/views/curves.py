"""A sweep's miss curves."""

from collections.abc import Iterator

from whymiss.profile.reader import Row
from whymiss.report.curves import Curve, Sweep, parameters
from whymiss.report.page.packing import Table
from whymiss.report.page.scope import Scope
from whymiss.text import count

_POINTS = 50_000


def tables(scope: Scope) -> dict[str, Table]:
    if not scope.has_rows("curves"):
        return {}
    sweeps = [
        Sweep(scope, each, scope.labelled("curves"), ["variable"]) for each in parameters(scope)
    ]
    most = scope.room(_POINTS) // sum(len(sweep.total) for sweep in sweeps)
    curves = Table.of_rows(
        [row for sweep in sweeps for curve in sweep.curves[:most] for row in _points(sweep, curve)]
    )
    if any(len(sweep.curves) > most for sweep in sweeps):
        curves.folded = f"Only the {count(most)} variables with the most misses have their curves."
    about = [
        {
            "parameter": sweep.parameter,
            "title": sweep.title,
            "fitting": sweep.fitting if sweep.cured else None,
            "points": [
                point | {"label": sweep.format(point["value"])}
                for point in _points(sweep, sweep.total)
            ],
        }
        for sweep in sweeps
    ]
    return {"curves": curves, "sweeps": Table.of_rows(about)}


def _points(sweep: Sweep, curve: Curve) -> Iterator[Row]:
    fit = sweep.fit(curve)
    shared: Row = {"parameter": sweep.parameter, "share": sweep.share(curve)}
    shared |= {"fit": fit, "verdict": sweep.verdict(fit)}
    return (point | shared for point in curve.values())
