"""The computer that whymiss runs on, as Linux describes it.

The files read here are those of the kernel's Documentation/ABI/testing/sysfs-devices-system-cpu.
"""

import os
import re
from pathlib import Path
from typing import get_args

from whymiss.kernel.cpus import (
    SYSTEM,
    first_processor,
    node_cpus,
    online_cpus,
    read_list,
    siblings_of,
)
from whymiss.kernel.files import read_text
from whymiss.machine import defaults
from whymiss.machine.defaults import Geometry
from whymiss.machine.description import HugePages, Machine
from whymiss.machine.units import parse_size


def describe_host(root: Path = Path("/")) -> Machine:
    system = root / SYSTEM
    cpuinfo = first_processor(root)
    cpus = online_cpus(root)
    # On a hybrid processor this is a performance core, and it stands for all.
    first = system / f"cpu/cpu{cpus[0]}"
    threads_per_core = len(siblings_of(cpus[0], root))
    nodes = len(read_list(system / "node/has_cpu")) or 1
    cores_per_node = -(-len(cpus) // (threads_per_core * nodes))
    ghz, clock_source = _clock(first, cpuinfo)
    family, model = (_number(cpuinfo.get(key, "")) for key in ("cpu family", "model"))
    huge_pages, huge_page_source = _huge_pages(root / "sys/kernel/mm/transparent_hugepage/enabled")
    machine = Machine(
        name="host",
        description=cpuinfo.get("model name", "this computer"),
        ghz=ghz,
        nodes=nodes,
        cores_per_node=cores_per_node,
        threads_per_core=threads_per_core,
        caches=(),
        tlbs=(),
        memory=defaults.memory(ghz, nodes),
        huge_pages=huge_pages,
        sources=(
            "CPUs and nodes: /sys/devices/system, or one node where it is silent.",
            clock_source,
            huge_page_source,
            "Default: latencies, bandwidths, and LRU, write-back, non-inclusive caches.",
        ),
    )
    machine = defaults.with_caches(machine, _levels(first, machine), "/sys/devices/system/cpu")
    return defaults.with_core(machine, cpuinfo.get("vendor_id", ""), family, model)


def usable_cores(root: Path = Path("/")) -> list[list[int]]:
    """For each node, one CPU of each core that this process may use."""
    allowed = os.sched_getaffinity(0)
    firsts = {min(allowed.intersection(siblings_of(cpu, root)), default=cpu) for cpu in allowed}
    nodes = [firsts.intersection(cpus) for cpus in node_cpus(root).values()]
    return sorted(sorted(node) for node in nodes if node) or [sorted(firsts)]


def cpu_flags() -> set[str]:
    return set(first_processor().get("flags", "").split())


def _clock(cpu: Path, cpuinfo: dict[str, str]) -> tuple[float, str]:
    # "cpu MHz" is the speed of the moment, so it comes last: it holds still only without cpufreq.
    for name in ("base_frequency", "cpuinfo_max_freq"):
        if khz := _number(read_text(cpu / "cpufreq" / name)):
            return round(khz / 1e6, 2), f"Clock: cpufreq's {name}."
    if (mhz := _number(cpuinfo.get("cpu MHz", ""))) >= 100:
        return round(mhz / 1e3, 2), "Clock: /proc/cpuinfo."
    return defaults.GHZ, "Default: the clock, which Linux does not give."


def _huge_pages(enabled: Path) -> tuple[HugePages, str]:
    """The file reads like "always [madvise] never"."""
    text = read_text(enabled)
    for setting in get_args(HugePages):
        if f"[{setting}]" in text:
            return setting, f"Transparent huge pages: {setting}, as in /sys/kernel/mm."
    return "never", "Transparent huge pages: never, since Linux shows no setting."


def _levels(cpu: Path, machine: Machine) -> list[Geometry]:
    indexes = [
        index
        for index in cpu.glob("cache/index*")
        if read_text(index / "type") in ("Data", "Unified")
    ]
    indexes.sort(key=lambda index: _number(read_text(index / "level")))
    return [_geometry(index, machine) for index in indexes]


def _geometry(index: Path, machine: Machine) -> Geometry:
    try:
        size = parse_size(read_text(index / "size"))
    except ValueError:
        size = 0
    sharers = len(read_list(index / "shared_cpu_list")) // machine.threads_per_core
    return Geometry(
        size=size,
        ways=_number(read_text(index / "ways_of_associativity")),
        line=_number(read_text(index / "coherency_line_size")),
        shared_by=min(max(1, sharers), machine.cores),
    )


def _number(text: str) -> int:
    match = re.match(r"\d+", text)
    return int(match[0]) if match else 0
