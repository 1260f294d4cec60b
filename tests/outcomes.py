"""Outcomes with counts chosen by the test, for everything that comes after the simulator."""

import functools
from types import SimpleNamespace

import numpy as np
from toolchain import EXAMPLES

from whymiss.events.objects import Origin, Storage
from whymiss.events.sites import CodeAddress, Sites
from whymiss.machine import load_machine
from whymiss.mpi import Job, Rank
from whymiss.pipeline.outcome import Outcome, PhaseInfo, ProcessInfo, ThreadInfo, Waits
from whymiss.pipeline.tabulate import tabulate
from whymiss.profile.writer import write_profile
from whymiss.simulate.sampler import Reservoir
from whymiss.simulate.timeline import Timeline
from whymiss.symbols.descriptions import Basis, Description, Location
from whymiss.symbols.naming import Shape
from whymiss.symbols.work import Work

MACHINE = load_machine(str(EXAMPLES / "machines/two-level.toml"))  # 2.5 GHz
SERVER = load_machine(str(EXAMPLES / "machines/two-socket.toml"))  # 2.5 GHz, 2 x 4 cores
APP, LIBC = "/build/app", "/lib/libc.so.6"
CAUSES = "misses", "cold", "capacity", "conflict", "coherence"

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

SHARING = (
    "process address kind thread site object block_start offset loads stores "
    "false_sharing_misses true_sharing_misses"
)
PLACEMENT = {
    "node_traffic": "process phase from_node to_node reads writes",
    "pages": "process address size home object first_thread first_site phase",
    "page_traffic": "process address size home object phase node reads writes",
    "sections": "process address size home object phase node reads writes",
    "ranges": "process phase thread object low high",
    "first_touches": "process phase object thread site node pages bytes",
}
MS = 2_500_000  # cycles


class Names:
    def __init__(self, objects):
        self.objects = [Description("unknown", Basis.NONE), *objects]

    def locate(self, site):
        function, line = SITES[site - 1]
        name, path = FUNCTIONS[function - 1]
        return Location(name, line and "/src/app.c", line, path)

    def work(self, site):
        return Work()

    def function_name(self, function):
        return FUNCTIONS[function - 1][0]

    def source_file(self, location):
        return None

    def members(self, origin):
        return []

    def notes(self):
        return []

    def describe(self, origin):
        return self.objects[origin.function]

    def fields(self, origin, accesses):
        is_typed = origin.function == CELLS
        return [{0: "mass", 8: "heat"}[low % 16] if is_typed else None for low, *_ in accesses]

    def shape(self, origin):
        return Shape()

    def element(self, origin, offset):
        return offset // self.objects[origin.function].element_size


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


def tuples(rows, names):
    return columns([dict(zip(names.split(), row, strict=True)) for row in rows], names.split())


def outcome(
    rows, inclusive=(), objects=OBJECTS, machine=MACHINE, sharing=(), placement=None, **facts
):
    """Rows are dictionaries of the simulator's columns; those left out are 0.

    The rows of `sharing` and of the tables in `placement` are tuples.
    """
    common = ["process", "thread", "loads", "stores", "cycles"]
    names = [*common, "site", "caller", "object", "prefetches"]
    names += ["offset_low", "offset_high", "offset_step"]
    names += ["false_sharing_misses", "true_sharing_misses", "local_dram", "remote_dram"]
    names += [f"l{n + 1}_{cause}" for n in range(len(machine.caches)) for cause in CAUSES]
    names += [f"tlb{n + 1}_misses" for n in range(len(machine.tlbs))]
    level = dict(loads=70, stores=30, hits=90, misses=10, cold=5, capacity=3, conflict=2)  # noqa: C408
    level["coherence"] = 0
    results = SimpleNamespace(
        origins=[
            Origin(Storage.HEAP if n else Storage.UNKNOWN, function=n)
            for n in range(len(objects) + 1)
        ],
        peak_bytes=np.arange(len(objects) + 1) << 20,
        blocks=np.arange(len(objects) + 1),
        starts=np.arange(len(objects) + 1) << 24,
        rows=columns(rows, names),
        levels=[{"level": 1, **level, "bytes_in": 640, "bytes_out": 128}],
        inclusive=columns(
            inclusive, [*common, "function", "l1_misses", "llc_misses", "tlb_misses"]
        ),
        patterns=columns([{}] * (len(SITES) + 1), ["sampled", "stride", "huge_pages"]),
        sharing=tuples(sharing, SHARING),
        samples=Reservoir().read(),
        dram=None,
        timeline=Timeline(machine).read(),
        placement=SimpleNamespace(
            **{name: tuples((placement or {}).get(name, ()), PLACEMENT[name]) for name in PLACEMENT}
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


def team(**facts):
    """Two threads on two nodes, for 10 ms. Thread 0 places `grid`, and both write `cells`."""
    shared = {"stores": 2000, "l1_misses": 2000, "false_sharing_misses": 1500}
    rows = [
        row(MAIN_10, GRID, 1000, 0, stores=1000, l1_misses=100, local_dram=100),
        row(SOLVE_20, GRID, 1000, 500, l1_misses=100, local_dram=100),
        row(SOLVE_20, GRID, 2000, 500, thread=1, l1_misses=200, remote_dram=200),
        row(SOLVE_21, CELLS, 3000, 0, **shared),
        row(SOLVE_21, CELLS, 3000, 0, thread=1, offset_low=24, true_sharing_misses=100, **shared),
    ]
    sharing = [
        (0, 0x5000, 0, 0, SOLVE_21, CELLS, 0x5010, 0, 0, 2000, 1500, 0),
        (0, 0x5000, 0, 1, SOLVE_21, CELLS, 0x5010, 24, 0, 2000, 1500, 100),
        (0, 0x9000, 2, 0, SOLVE_20, GRID, 0x8000, 4096, 0, 30, 0, 0),
        (0, 0x9000, 2, 1, SOLVE_20, GRID, 0x8000, 4160, 40, 0, 0, 0),
    ]
    placement = {
        "node_traffic": [(0, 0, 0, 0, 100, 50), (0, 1, 0, 0, 100, 0), (0, 1, 1, 0, 200, 100)],
        "pages": [(0, page, 4096, 0, GRID, 0, MAIN_10, 0) for page in (0x8000, 0x9000)],
        "page_traffic": [
            (0, 0x8000, 4096, 0, GRID, 0, 0, 100, 50),
            (0, 0x9000, 4096, 0, GRID, 1, 0, 100, 0),
            (0, 0x9000, 4096, 0, GRID, 1, 1, 200, 100),
        ],
        "sections": [
            (0, 0x9000, 64, 0, GRID, 1, 0, 100, 0),
            (0, 0x9000, 64, 0, GRID, 1, 1, 50, 0),
            (0, 0x9040, 64, 0, GRID, 1, 1, 150, 100),
        ],
        "ranges": [
            (0, 0, 0, GRID, 0x8000, 0xA000),
            (0, 1, 0, GRID, 0x8000, 0x9000),
            (0, 1, 1, GRID, 0x9000, 0xA000),
        ],
        "first_touches": [(0, 0, GRID, 0, MAIN_10, 0, 2, 8192)],
    }
    defaults = {
        "threads": [
            ThreadInfo(0, 0, 0, 0, 0, 10 * MS, 4 * MS),
            ThreadInfo(0, 1, 4, 1, 0, 10 * MS, 4 * MS),
        ],
        "phases": [PhaseInfo(0, 0, 0, 1, 2 * MS), PhaseInfo(0, 1, SOLVE_20, 4, 8 * MS)],
        "waits": [
            Waits(0, 0, "mutex", CELLS, 8, SOLVE_21, 30, 5, MS, MS // 2, 2 * MS, MS // 10),
            Waits(0, 1, "mutex", CELLS, 8, SOLVE_21, 10, 5, 3 * MS, MS, 2 * MS, MS // 4),
            Waits(0, 0, "region", 0, 0, SOLVE_20, 4, 3, 3 * MS, 2 * MS),
            Waits(0, 1, "region", 0, 0, SOLVE_20, 4, 1, MS, MS),
        ],
    }
    return outcome(rows, machine=SERVER, sharing=sharing, placement=placement, **defaults | facts)


def rank(number, size, key="job"):
    return Rank(Job(key, size), number, size, f"host{number}")


def save_job(path, size, outcomes):
    """`outcomes` are by rank."""
    path.mkdir()
    write_profile(path, [tabulate(each, rank(number, size)) for number, each in outcomes.items()])
    return path


def save(path, *outcomes):
    path.mkdir()
    write_profile(path, [tabulate(each) for each in outcomes])
    return path
