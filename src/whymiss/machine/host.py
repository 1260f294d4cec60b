"""The computer that whymiss runs on, as Linux describes it.

The files read here are those of the kernel's Documentation/ABI/testing/sysfs-devices-system-cpu.
"""

import os
import re
from pathlib import Path

from msgspec.structs import replace

from whymiss.machine.checks import problems
from whymiss.machine.description import Cache, Machine, Memory, Tlb
from whymiss.machine.presets import preset
from whymiss.machine.units import parse_size

_DEFAULT_GHZ = 2.5
_DEFAULT_WAYS = 16
_DEFAULT_LINE = 64
_LATENCIES = (4, 14, 50, 120)
_DEFAULT_CACHES = ((32 << 10, 8), (1 << 20, 16), (32 << 20, 16))
_DEFAULT_TLBS = (
    Tlb(entries=64, ways=4, miss_latency=7),
    Tlb(entries=2048, ways=8, miss_latency=30),
)
_MEMORY_NS, _REMOTE_NS = 100, 160
# By family and model, as in the kernel's asm/intel-family.h and cpu/amd.c.
_PRESET_FOR = {
    ("GenuineIntel", 6): {"xeon-e5504": [0x1A], "skylake-sp": [0x55], "sapphire-rapids": [0x8F]},
    ("AuthenticAMD", 0x19): {
        "zen3": [*range(0x10), *range(0x20, 0x60)],
        "zen4": [*range(0x10, 0x20), *range(0x60, 0xB0)],
    },
}


def describe_host(root: Path = Path("/")) -> Machine:
    system = root / "sys/devices/system"
    cpuinfo = _first_processor(root / "proc/cpuinfo")
    cpus = _cpu_list(system / "cpu/online") or range(os.cpu_count() or 1)
    # On a hybrid processor this is a performance core, and it stands for all.
    first = system / f"cpu/cpu{cpus[0]}"
    threads_per_core = len(_cpu_list(first / "topology/thread_siblings_list")) or 1
    nodes = len(_cpu_list(system / "node/has_cpu")) or 1
    cores_per_node = -(-len(cpus) // (threads_per_core * nodes))
    ghz, clock_source = _clock(first, cpuinfo)
    tlbs, tlb_source = _tlbs(cpuinfo)
    caches, cache_sources = _caches(first, threads_per_core, nodes * cores_per_node)
    machine = Machine(
        name="host",
        description=cpuinfo.get("model name", "this computer"),
        ghz=ghz,
        nodes=nodes,
        cores_per_node=cores_per_node,
        threads_per_core=threads_per_core,
        caches=caches,
        tlbs=tlbs,
        memory=Memory(
            latency=round(_MEMORY_NS * ghz),
            remote_latency=round((_REMOTE_NS if nodes > 1 else _MEMORY_NS) * ghz),
            bandwidth=50e9,
            remote_bandwidth=25e9 if nodes > 1 else 50e9,
        ),
    )
    if any(problems(machine)):
        machine = replace(machine, caches=_default_caches(cores_per_node))
        cache_sources = ["Default: all caches, since Linux gives no usable description of them."]
    return replace(
        machine,
        sources=(
            "CPUs and nodes: /sys/devices/system, or one node where it is silent.",
            clock_source,
            *cache_sources,
            tlb_source,
            "Default: latencies, bandwidths, and LRU, write-back, non-inclusive caches.",
        ),
    )


def _clock(cpu: Path, cpuinfo: dict[str, str]) -> tuple[float, str]:
    # "cpu MHz" is the speed of the moment, so it comes last: it holds still only without cpufreq.
    for name in ("base_frequency", "cpuinfo_max_freq"):
        if khz := _number(_text(cpu / "cpufreq" / name)):
            return round(khz / 1e6, 2), f"Clock: cpufreq's {name}."
    if (mhz := _number(cpuinfo.get("cpu MHz", ""))) >= 100:
        return round(mhz / 1e3, 2), "Clock: /proc/cpuinfo."
    return _DEFAULT_GHZ, "Default: the clock, which Linux does not give."


def _tlbs(cpuinfo: dict[str, str]) -> tuple[tuple[Tlb, ...], str]:
    family = cpuinfo.get("vendor_id", ""), _number(cpuinfo.get("cpu family", ""))
    for name, models in _PRESET_FOR.get(family, {}).items():
        if _number(cpuinfo.get("model", "")) in models and (relative := preset(name)):
            return relative.tlbs, f"TLBs: those of the {name} preset, which has the same core."
    return _DEFAULT_TLBS, "Default: the TLBs, which Linux does not describe."


def _caches(cpu: Path, threads_per_core: int, cores: int) -> tuple[tuple[Cache, ...], list[str]]:
    indexes = [
        index for index in cpu.glob("cache/index*") if _text(index / "type") in ("Data", "Unified")
    ]
    indexes.sort(key=lambda index: _number(_text(index / "level")))
    caches = []
    sources = ["Cache sizes, ways, lines and sharing: /sys/devices/system/cpu."]
    for level, (index, latency) in enumerate(zip(indexes, _LATENCIES, strict=False), 1):
        line = _number(_text(index / "coherency_line_size"))
        ways = _number(_text(index / "ways_of_associativity"))
        if not (line and ways):
            sources.append(f"Default: the {'ways' if line else 'line size'} of L{level}.")
        line, ways = line or _DEFAULT_LINE, ways or _DEFAULT_WAYS
        try:
            sets = parse_size(_text(index / "size")) // (line * ways)
        except ValueError:
            sets = 0
        if not sets:
            return (), []
        sharers = len(_cpu_list(index / "shared_cpu_list"))
        shared_by = min(max(1, sharers // threads_per_core), cores)
        caches.append(Cache(sets * ways * line, ways, line, latency, latency, shared_by))
    return tuple(caches), sources


def _default_caches(cores_per_node: int) -> tuple[Cache, ...]:
    return tuple(
        Cache(size, ways, _DEFAULT_LINE, latency, latency, shared_by)
        for (size, ways), latency, shared_by in zip(
            _DEFAULT_CACHES, _LATENCIES, (1, 1, cores_per_node), strict=False
        )
    )


def _first_processor(cpuinfo: Path) -> dict[str, str]:
    """Reads no further, since the kernel takes its time over each processor."""
    fields = {}
    try:
        with cpuinfo.open(errors="replace") as lines:
            for line in lines:
                if not line.strip():
                    break
                key, _, value = line.partition(":")
                fields[key.strip()] = value.strip()
    except OSError:
        pass
    return fields


def _cpu_list(path: Path) -> list[int]:
    """Expands "0-3,8"."""
    ranges = re.findall(r"(\d+)(?:-(\d+))?", _text(path))
    return [cpu for low, high in ranges for cpu in range(int(low), int(high or low) + 1)]


def _number(text: str) -> int:
    match = re.match(r"\d+", text)
    return int(match[0]) if match else 0


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""
