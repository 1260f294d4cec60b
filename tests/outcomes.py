"""Outcomes with counts chosen by the test, for everything that comes after the simulator."""

import functools
from types import SimpleNamespace

import numpy as np
from toolchain import EXAMPLES

from whymiss.events.objects import Origin, Storage
from whymiss.events.sites import CodeAddress, Sites
from whymiss.machine import load_machine
from whymiss.pipeline.outcome import Outcome, ProcessInfo
from whymiss.pipeline.tabulate import tabulate
from whymiss.profile.writer import write_profile
from whymiss.symbols.descriptions import Basis, Description, Location

MACHINE = load_machine(str(EXAMPLES / "machines/two-level.toml"))  # 2.5 GHz
APP, LIBC = "/build/app", "/lib/libc.so.6"
CAUSES = "misses", "cold", "capacity", "conflict"

# Sites, functions and objects are numbered from 1, in this order.
FUNCTIONS = [("main", APP), ("solve", APP), ("memcpy", LIBC)]
MAIN, SOLVE, MEMCPY = 1, 2, 3
SITES = [(MAIN, 10), (SOLVE, 20), (SOLVE, 21), (MEMCPY, None)]
MAIN_10, SOLVE_20, SOLVE_21, IN_MEMCPY = 1, 2, 3, 4
OBJECTS = [
    Description("grid", Basis.SOURCE, Location("main", "/src/app.c", 5, APP), "double", 8),
    Description("cells", Basis.SOURCE, None, "struct cell", 16),
    Description("data of libc.so.6", Basis.REGION, needs_debug_info=LIBC),
]
GRID, CELLS, LIBC_DATA = 1, 2, 3


class Names:
    def __init__(self, objects):
        self.objects = [Description("unknown", Basis.NONE), *objects]

    def locate_all(self, sites):
        places = [(*FUNCTIONS[SITES[site - 1][0] - 1], SITES[site - 1][1]) for site in sites]
        return [Location(name, line and "/src/app.c", line, path) for name, path, line in places]

    def function_name(self, function):
        return FUNCTIONS[function - 1][0]

    def notes(self):
        return []

    def describe(self, object, origin):
        return self.objects[object]

    def field(self, object, origin, offsets, size):
        return {0: "mass", 8: "heat"}[offsets.low] if object == CELLS else None


@functools.cache
def sites():
    numbered = Sites()
    for number, (_, path) in enumerate(FUNCTIONS, 1):
        numbered.function(CodeAddress(path, 0x1000 * number))
    for number, (function, _) in enumerate(SITES, 1):
        path, entry = numbered.functions[function]
        numbered.site(CodeAddress(path, entry + number), 0, 8, 0, function)
    return numbered


def columns(rows, names):
    return {name: np.array([row.get(name, 0) for row in rows], np.uint64) for name in names}


def outcome(rows, inclusive=(), objects=OBJECTS, machine=MACHINE, **facts):
    """Rows are dictionaries of the simulator's columns; those left out are 0."""
    common = ["process", "thread", "loads", "stores", "cycles"]
    names = [*common, "site", "caller", "object", "prefetches"]
    names += ["offset_low", "offset_high", "offset_step"]
    names += [f"l{n + 1}_{cause}" for n in range(len(machine.caches)) for cause in CAUSES]
    names += [f"tlb{n + 1}_misses" for n in range(len(machine.tlbs))]
    level = dict(loads=70, stores=30, hits=90, misses=10, cold=5, capacity=3, conflict=2)  # noqa: C408
    results = SimpleNamespace(
        origins=[Origin(Storage.UNKNOWN), *[Origin(Storage.HEAP)] * len(objects)],
        peak_bytes=np.arange(len(objects) + 1) << 20,
        blocks=np.arange(len(objects) + 1),
        rows=columns(rows, names),
        levels=[{"level": 1, **level, "bytes_in": 640, "bytes_out": 128}],
        inclusive=columns(
            inclusive, [*common, "function", "l1_misses", "llc_misses", "tlb_misses"]
        ),
    )
    defaults = {
        "command": ["./app", "in.dat"],
        "exit_status": 0,
        "partial": False,
        "processes": [ProcessInfo(0, 4321, None, APP)],
        "unfollowed": [],
        "notes": [],
        "seconds": 1.5,
    }
    return Outcome(
        machine=machine, sites=sites(), names=Names(objects), results=results, **defaults | facts
    )


def row(site, object, cycles, loads=100, **counts):
    return {"site": site, "object": object, "cycles": cycles, "loads": loads, **counts}


def solver(**facts):
    """10,000 cycles: grid 60%, cells 30% (mass 20%, heat 10%), and 10% with no name."""
    rows = [
        row(SOLVE_20, GRID, 5000, 800, stores=200, l1_misses=250, l2_misses=50, tlb1_misses=10),
        row(IN_MEMCPY, GRID, 1000, 1000, caller=MAIN_10, l1_misses=50),
        row(SOLVE_21, CELLS, 2000, thread=1),
        row(SOLVE_21, CELLS, 1000, thread=1, offset_low=8),
        row(IN_MEMCPY, LIBC_DATA, 1000),
    ]
    inclusive = [
        {"function": MAIN, "cycles": 10_000, "loads": 2300},
        {"function": SOLVE, "cycles": 5000, "loads": 1000},
        {"function": SOLVE, "cycles": 3000, "loads": 200, "thread": 1},
    ]
    return outcome(rows, inclusive, **facts)


def save(path, *outcomes):
    path.mkdir()
    write_profile(path, [tabulate(each) for each in outcomes])
    return path
