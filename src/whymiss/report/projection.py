"""Prints the ratio of wall time to memtime, and the times that it predicts."""

from collections.abc import Sequence
from dataclasses import asdict

from whymiss.advise.projection import CONFIDENCE, Prediction, Projection
from whymiss.report.terminal import Heading, Terminal, figures
from whymiss.text import UNKNOWN, duration


def document(projection: Projection, predictions: Sequence[Prediction]) -> dict[str, object]:
    return {
        "runs": [asdict(run) | {"ratio": run.ratio} for run in projection.runs],
        "ratio": projection.ratio,
        "deviation": projection.deviation,
        "constant": projection.is_constant,
        "exponent": projection.exponent,
        "confidence": CONFIDENCE,
        "predictions": predictions,
    }


def print_projection(projection: Projection, predictions: Sequence[Prediction]) -> None:
    terminal = Terminal()
    terminal.table(
        [Heading("timed"), Heading("machine"), *figures("size", "memtime", "wall time", "ratio")],
        (
            [
                *(run.profile, run.machine, _size(run.size)),
                *(duration(run.memtime), duration(run.seconds), f"{run.ratio:.3g}"),
            ]
            for run in projection.runs
        ),
    )
    terminal.say()
    terminal.say(_verdict(projection), "bold")
    if not predictions:
        terminal.say("Next: add --predict PROFILE, or --sizes and --predict-size.")
        return
    if any(each.size for each in predictions):
        memtime, wall_time = projection.growth()
        terminal.say(f"Memtime goes as size^{memtime:.2f}, and wall time as size^{wall_time:.2f}.")
    terminal.say()
    terminal.table(
        [
            *(Heading("predicted"), Heading("machine")),
            *figures("memtime", "wall time", f"{CONFIDENCE:.0%} interval"),
        ],
        (
            [
                *(each.profile or f"size {_size(each.size)}", each.machine),
                *(duration(each.memtime), duration(each.seconds)),
                f"{duration(each.low)} to {duration(each.high)}",
            ]
            for each in predictions
        ),
    )
    for caveat in dict.fromkeys(caveat for each in predictions for caveat in each.caveats):
        terminal.say(caveat, "yellow")


def _verdict(projection: Projection) -> str:
    if projection.is_constant:
        return (
            f"The ratio is constant: wall time is {projection.ratio:.3g} times memtime, "
            f"within {projection.deviation:.0%}."
        )
    ratios = [run.ratio for run in projection.runs]
    span = f"The ratio is not constant: it runs from {min(ratios):.3g} to {max(ratios):.3g}"
    if not projection.exponent:
        return f"{span} with no clear trend, so memtime is a rough guide to this program's time."
    return f"{span}, as memtime^{projection.exponent:.2f}. Predictions follow that trend."


def _size(size: float | None) -> str:
    return UNKNOWN if size is None else f"{size:.12g}"
