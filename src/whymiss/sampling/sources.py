"""The ways in which this computer can sample data addresses, found by probing sysfs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from whymiss.sampling.events import ADDRESSES, EventSpec, hardware_event, page_faults, timer
from whymiss.sampling.plan import Wishes, plan
from whymiss.sampling.refusals import Refusal
from whymiss.sampling.system import ROOT, Pmu, pmus

STORE_FIELDS = ADDRESSES | {"data_source"}
LOAD_FIELDS = STORE_FIELDS | {"latency"}


@dataclass(frozen=True)
class Source:
    """Events that belong together."""

    name: str
    events: tuple[EventSpec, ...]
    passed_over: tuple[str, ...] = ()  # sentences on the better sources that were refused

    def __iter__(self) -> Iterator[EventSpec]:
        return iter(self.events)


def timer_source() -> Source:
    """Needs no counters."""
    return Source("timer and page faults", (timer(), page_faults()))


def hardware_sources(root: Path = ROOT) -> list[Source]:
    """Those that sysfs lists, whether or not this user may use them."""
    usable = [pmu for pmu in pmus(root) if pmu.cpus != ()]  # all cores of a kind may be offline
    pebs = tuple(event for pmu in usable if pmu.has_term("ldlat") for event in _pebs(pmu))
    # Counting operations, not cycles, makes a sample stand for a number of accesses.
    ibs = tuple(
        replace(event, role="accesses", fields=LOAD_FIELDS)
        for pmu in usable
        if pmu.name == "ibs_op"
        for event in [hardware_event(pmu, "cnt_ctl=1" if pmu.has_term("cnt_ctl") else "")]
    )
    return [each for each in (Source("Intel PEBS", pebs), Source("AMD IBS", ibs)) if each.events]


def best_source(system_wide: bool = False, root: Path = ROOT) -> Source:
    """The hardware's if the kernel grants it, and otherwise the timer."""
    passed_over = []
    for source in hardware_sources(root):
        try:
            plan(source, Wishes(system_wide=system_wide), root)
        except Refusal as refusal:
            passed_over.append(f"{source.name} was not used. {refusal}")
        else:
            return source
    return replace(timer_source(), passed_over=tuple(passed_over))


def _pebs(pmu: Pmu) -> Iterator[EventSpec]:
    def precise(name: str) -> EventSpec:
        return replace(hardware_event(pmu, name), precise=True)

    if pmu.has_event("mem-loads"):
        # Without this leader, Sapphire Rapids and Alder Lake refuse to give a data source.
        leader = precise("mem-loads-aux") if pmu.has_event("mem-loads-aux") else None
        yield replace(precise("mem-loads"), role="loads", fields=LOAD_FIELDS, leader=leader)
    if pmu.has_event("mem-stores"):
        yield replace(precise("mem-stores"), role="stores", fields=STORE_FIELDS)
