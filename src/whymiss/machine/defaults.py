"""The figures assumed where neither Linux nor hwloc gives one."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from whymiss.machine.checks import problems
from whymiss.machine.description import MAX_WAYS, Cache, Machine, Memory, Prefetcher, Tlb
from whymiss.machine.presets import preset

GHZ = 2.5
_WAYS = 16
_LINE = 64
_LATENCIES = (4, 14, 50, 120)
_TLBS = (Tlb(entries=64, ways=4, miss_latency=7), Tlb(entries=2048, ways=8, miss_latency=30))
_PREFETCHERS = (
    Prefetcher("stride", level=1, distance=2, entries=64),
    Prefetcher("stream", level=2, degree=2, distance=16),
)
_MEMORY_NS, _REMOTE_SLOWDOWN = 100, 1.6
_BANDWIDTH, _REMOTE_SHARE = 50e9, 0.5
# By family and model, as in the kernel's asm/intel-family.h and cpu/amd.c.
_PRESET_FOR = {
    ("GenuineIntel", 6): {"xeon-e5504": [0x1A], "skylake-sp": [0x55], "sapphire-rapids": [0x8F]},
    ("AuthenticAMD", 0x19): {
        "zen3": [*range(0x10), *range(0x20, 0x60)],
        "zen4": [*range(0x10, 0x20), *range(0x60, 0xB0)],
    },
}
# A vendor keeps the same kinds of prefetcher from one generation to the next.
_TYPICAL_OF = {"GenuineIntel": "skylake-sp", "AuthenticAMD": "zen3"}


class Geometry(NamedTuple):
    """A cache as the system reports it. Zero means unknown."""

    size: int
    ways: int  # negative if fully associative
    line: int
    shared_by: int = 1
    is_inclusive: bool = False


PRIVATE_CACHES = (Geometry(32 << 10, 8, _LINE), Geometry(1 << 20, 16, _LINE))


def with_core(machine: Machine, vendor: str, family: int, model: int) -> Machine:
    """Gives a machine that has its caches the TLBs, prefetchers and core of its nearest preset."""
    presets = _PRESET_FOR.get((vendor, family), {})
    same = next((name for name, models in presets.items() if model in models), "")
    if relative := preset(same):
        machine = replace(machine, tlbs=relative.tlbs, core=relative.core)
        source = f"TLBs, prefetchers and core: those of the {same} preset, which has the same core."
    elif relative := preset(_TYPICAL_OF.get(vendor, "")):
        machine = replace(machine, tlbs=_TLBS)
        source = f"Default: the TLBs and the core; the prefetchers of the {relative.name} preset."
    else:
        machine = replace(machine, tlbs=_TLBS)
        source = "Default: the TLBs, the prefetchers and the core."
    prefetchers = relative.prefetchers if relative else _PREFETCHERS
    return replace(
        machine,
        prefetchers=tuple(each for each in prefetchers if each.level <= len(machine.caches)),
        sources=(*machine.sources, source),
    )


def clock_in(name: str) -> float | None:
    """In GHz, from a processor's name such as "Xeon E5504 @ 2.00GHz"."""
    match = re.search(r"@ ([0-9]\.[0-9]{1,3}) ?GHz", name)
    return (float(match[1]) or None) if match else None


def memory(
    ghz: float,
    nodes: int,
    *,
    nanoseconds: float | None = None,
    remote_nanoseconds: float | None = None,
    remote_slowdown: float | None = None,
    bandwidth: float | None = None,
    remote_bandwidth: float | None = None,
) -> Memory:
    latency, bandwidth = round((nanoseconds or _MEMORY_NS) * ghz), bandwidth or _BANDWIDTH
    if nodes == 1:
        return Memory(latency, latency, bandwidth, bandwidth)
    remote = remote_nanoseconds or (nanoseconds or _MEMORY_NS) * (
        remote_slowdown or _REMOTE_SLOWDOWN
    )
    return Memory(
        latency, round(remote * ghz), bandwidth, remote_bandwidth or bandwidth * _REMOTE_SHARE
    )


def with_caches(machine: Machine, levels: Sequence[Geometry], origin: str) -> Machine:
    """Gives the machine these caches, or default ones if these cannot work, and says which."""
    caches, assumed = _caches(levels)
    fitted = replace(machine, caches=caches)
    if all(cache.size for cache in caches) and not any(problems(fitted)):
        sources = [f"Cache sizes, ways, lines and sharing: {origin}.", *assumed]
    else:
        caches, _ = _caches(
            [*PRIVATE_CACHES, Geometry(32 << 20, 16, _LINE, machine.cores_per_node)]
        )
        sources = [f"Default: all caches, since {origin} has no usable description of them."]
    return replace(machine, caches=caches, sources=(*machine.sources, *sources))


def _caches(levels: Sequence[Geometry]) -> tuple[tuple[Cache, ...], list[str]]:
    caches: list[Cache] = []
    assumed = []
    for number, (level, latency) in enumerate(zip(levels, _LATENCIES, strict=False), 1):
        line = level.line or (caches[-1].line if caches else _LINE)
        ways = min(level.size // line, MAX_WAYS) if level.ways < 0 else level.ways
        figures = {"ways": ways, "line size": level.line}
        if unknown := " and ".join(name for name, figure in figures.items() if not figure):
            assumed.append(f"Default: the {unknown} of L{number}.")
        ways = ways or _WAYS
        size = level.size - level.size % (ways * line)
        cache = Cache(size, ways, line, latency, latency, level.shared_by)
        if level.is_inclusive and caches:
            cache = replace(cache, inclusion="inclusive")
        caches.append(cache)
    return tuple(caches), assumed
