"""The hardware counts from which a roofline is drawn."""

import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from whymiss.errors import WhymissError
from whymiss.kernel.cpus import online_cpus
from whymiss.sampling import abi
from whymiss.sampling.counters import By, Counters
from whymiss.sampling.events import EventSpec, hardware_event
from whymiss.sampling.system import ROOT, Pmu, pmus

GENERIC = {"instructions": "instructions", "cycles": "cpu-cycles", "lines": "cache-misses"}
# sysfs names no event for FLOPs, so each known encoding is tried on a known amount of arithmetic.
# These are the FLOPs in one count, by event and umask; a multiply-add already counts twice.
FLOP_ENCODINGS = (
    # Intel's FP_ARITH_INST_RETIRED, by the number of elements
    {(0xC7, 0x03): 1, (0xC7, 0x04): 2, (0xC7, 0x18): 4, (0xC7, 0x60): 8, (0xC7, 0x80): 16},
    {(0x03, 0x0F): 1},  # AMD's fp_ret_sse_avx_ops; on Zen 5 the upper bits select a type
    {(0x03, 0xFF): 1},  # where they hold double precision
)
ELEMENTS, REPEATS = 4096, 64
TOLERANCE = 0.02


def roofline_events(root: Path = ROOT) -> tuple[EventSpec, ...]:
    """Those of flops, instructions, cycles and lines that can be counted on every core."""
    cores = [pmu for pmu in pmus(root) if pmu.is_of_cores and pmu.cpus != ()]
    events: list[EventSpec] = []
    for name, event in GENERIC.items():
        if all(pmu.has_event(event) for pmu in cores):
            specs = [hardware_event(pmu, event, name) for pmu in cores]
            events += specs if all(map(_opens, specs)) else []
    flops = [_flop_events(pmu) for pmu in cores]
    return (*(spec for specs in flops if all(flops) for spec in specs), *events)


def roofline_counters(
    *,
    by: By = None,
    pids: int | Iterable[int] | None = None,
    system_wide: bool = False,
    on_exec: bool = False,
) -> Counters | None:
    """None where there are no hardware counters, or they may not be used."""
    if not (events := roofline_events()):
        return None
    return Counters(events, by=by, pids=pids, system_wide=system_wide, on_exec=on_exec)


def _opens(spec: EventSpec) -> bool:
    with suppress(OSError):
        os.close(abi.open_event(spec.attr(kernel=False).but(disabled=1), 0, -1))
        return True
    return False


def _flop_events(pmu: Pmu) -> list[EventSpec]:
    for encoding in FLOP_ENCODINGS:
        with suppress(WhymissError, OSError), _running_on(pmu.cpus or online_cpus()):
            specs = [
                replace(hardware_event(pmu, f"event={event},umask={umask}", "flops"), weight=weight)
                for (event, umask), weight in encoding.items()
            ]
            # One at a time, so that none has to share its counter.
            if abs(sum(map(_count_additions, specs)) / (ELEMENTS * REPEATS) - 1) < TOLERANCE:
                return specs
    return []


def _count_additions(spec: EventSpec) -> float:
    values = np.ones(ELEMENTS)
    with Counters(spec, by="thread") as counters:
        for _ in range(REPEATS):
            np.add(values, 1.0, out=values)
    reading = counters.read()
    return float(reading.counts["flops"][reading.keys.index(threading.get_native_id())])


@contextmanager
def _running_on(cpus: Iterable[int]) -> Iterator[None]:
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, allowed.intersection(cpus))
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)
