"""The roofline's regimes as a table, and its verdict in words."""

from whymiss.advise.roofline import Limit, Regime, Roofline, Roofs, read_roofline
from whymiss.report.sheet import Sheet
from whymiss.report.terminal import Heading, figures
from whymiss.text import UNKNOWN, percent, plural, where

_WORTH_TELLING = 0.1  # of the time
_MOST_TOLD = 3
_FEWEST_FLOPS = 1e6  # a second


def by_roofline(sheet: Sheet) -> None:
    roofline = read_roofline(sheet.profile, sheet.machine)
    if not roofline:
        sheet.say("This profile has no timeline, and so no roofline; `whymiss run` makes one.")
        return
    roofs, machine = Roofs.of(roofline.machine), roofline.machine
    sheet.say(
        f"Roofs: {_giga(roofs.flops)} GFLOP/s and {_giga(roofs.core_bandwidth)} GB/s for a core, "
        f"{_giga(machine.memory.bandwidth)} GB/s for a node. Rates are for one thread."
    )
    titles = "time", "runs", "threads", "GFLOP/s", "GB/s", "FLOP/byte", "latency"
    headings = [Heading("regime"), *figures(*titles), Heading("limit"), Heading("hottest line")]
    sheet.table(headings, map(_line, roofline.regimes), spare=("runs", "latency", "threads"))
    sheet.terminal.say(
        "A regime is a phase: runs of nearby points. Latency is in cycles an access.",
        "dim",
    )
    for sentences in verdict(roofline):
        sheet.separate()
        sheet.terminal.paragraph(sentences, "")


def verdict(roofline: Roofline) -> list[str]:
    """A paragraph for each of the regimes that take most time."""
    first, *rest = sorted(roofline.regimes, key=lambda regime: -regime.share)
    told = [first, *(regime for regime in rest if regime.share >= _WORTH_TELLING)][:_MOST_TOLD]
    return [f"{_subject(regime)} {_judgement(regime)}" for regime in told]


def _line(regime: Regime) -> list[str]:
    return [
        regime.name,
        percent(regime.share, 1),
        str(regime.runs),
        f"{regime.threads:.0f}",
        _giga(regime.flop_rate),
        _giga(regime.bandwidth),
        UNKNOWN if regime.intensity is None else _digits(regime.intensity),
        _digits(regime.latency) if regime.latency else UNKNOWN,
        regime.limit.value,
        where(regime.place),
    ]


def _subject(regime: Regime) -> str:
    place = f", mostly at {where(regime.place)}" if any(regime.place.values()) else ""
    return f"Regime {regime.name} ({percent(regime.share, 1)} of the time{place})"


def _judgement(regime: Regime) -> str:
    roofs, threads = regime.roofs, round(regime.threads)
    arithmetic = (
        f"{_giga(regime.flop_rate)} GFLOP/s, {percent(regime.flop_rate, roofs.flops)} of the peak"
        if regime.flop_rate >= _FEWEST_FLOPS
        else "hardly any floating point"
    )
    match regime.limit:
        case Limit.FAULTS:
            return (
                f"is bound by page faults, which take {percent(regime.fault_share, 1)} of it. "
                "Reuse memory instead of allocating it afresh, or use huge pages."
            )
        case Limit.NODE_BANDWIDTH:
            return (
                f"is bound by memory bandwidth: with {plural(threads, 'thread')} at work, each "
                f"moves {_giga(regime.bandwidth)} GB/s of its share of "
                f"{_giga(roofs.shared_bandwidth)}, and does {arithmetic}. More threads on these "
                "nodes will not help. Move fewer bytes: block or fuse loops, or use smaller types."
            )
        case Limit.CORE_BANDWIDTH:
            return (
                f"is bound by one core's bandwidth: a thread reads {_giga(regime.read_bandwidth)} "
                f"GB/s of the {_giga(roofs.core_bandwidth)} that a core can, and does "
                f"{arithmetic}. Move fewer bytes, or use more cores until memory is saturated."
            )
        case Limit.ARITHMETIC:
            return (
                f"is bound by arithmetic: a thread does {arithmetic}. Changes to its data will "
                "gain little; do fewer operations, or use more cores."
            )
        case Limit.REMOTE:
            return (
                f"is held back by remote memory, from which {percent(regime.remote_share, 1)} of "
                f"its reads come: a thread moves {_giga(regime.bandwidth)} GB/s and does "
                f"{arithmetic}. Let each thread first touch the data that it will use."
            )
        case Limit.LATENCY:
            pace = f"an access takes {_digits(regime.latency)} cycles on average"
            if not regime.latency:
                pace = f"a cycle retires {_digits(regime.instructions_per_cycle)} instructions"
            return (
                f"is bound by latency: {pace}, while a thread reads "
                f"{_giga(regime.read_bandwidth)} GB/s of the "
                f"{_giga(roofs.core_bandwidth)} that a core can, and does {arithmetic}. "
                "Make it miss less often, or in an order that can be prefetched."
            )
        case Limit.CORE:
            return (
                f"is bound by the core and its caches, not by memory: a thread does {arithmetic}, "
                f"at {_digits(regime.instructions_per_cycle)} instructions a cycle. Look to "
                "vectorisation, chains of dependent operations, and branches."
            )


def _giga(rate: float) -> str:
    return _digits(rate / 1e9)


def _digits(value: float) -> str:
    """Three, but no exponent."""
    return f"{value:.0f}" if value >= 100 else f"{round(value, 3):.3g}"
