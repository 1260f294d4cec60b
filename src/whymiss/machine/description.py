"""What a machine is. Sizes are in bytes, bandwidths in bytes a second, latencies in cycles."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

MAX_CPUS = 8192
MAX_LEVELS = 8

# msgspec holds a machine file to these ranges as it reads it.
Cycles = Annotated[int, Meta(ge=0, le=100_000)]
CpuCount = Annotated[int, Meta(ge=1, le=MAX_CPUS)]
Ways = Annotated[int, Meta(ge=1, le=4096)]
Bandwidth = Annotated[float, Meta(ge=1e6, le=1e15)]


class Cache(Struct, frozen=True, forbid_unknown_fields=True):
    size: Annotated[int, Meta(ge=1, le=4 << 30)]
    ways: Ways
    line: Annotated[int, Meta(ge=8, le=4096)]
    latency: Cycles
    store_latency: Cycles
    shared_by: CpuCount = 1  # the cores that share one instance
    replacement: Literal["lru", "plru", "fifo", "random"] = "lru"
    write: Literal["back", "through"] = "back"
    inclusion: Literal["non-inclusive", "inclusive", "victim"] = "non-inclusive"

    @property
    def sets(self) -> int:
        return self.size // (self.ways * self.line)


class Tlb(Struct, frozen=True, forbid_unknown_fields=True):
    entries: Annotated[int, Meta(ge=1, le=1 << 16)]
    ways: Ways
    miss_latency: Cycles


class Memory(Struct, frozen=True, forbid_unknown_fields=True):
    latency: Cycles
    remote_latency: Cycles
    bandwidth: Bandwidth  # per node
    remote_bandwidth: Bandwidth  # per link and direction
    frames: Literal["scattered", "identity"] = "scattered"


class Machine(Struct, frozen=True, forbid_unknown_fields=True):
    name: Annotated[str, Meta(min_length=1, max_length=200)]
    ghz: Annotated[float, Meta(ge=0.001, le=100)]
    nodes: CpuCount
    cores_per_node: CpuCount
    caches: tuple[Cache, ...]  # data and unified caches, from L1 outwards
    tlbs: tuple[Tlb, ...]
    memory: Memory
    threads_per_core: Annotated[int, Meta(ge=1, le=16)] = 1
    page_size: Annotated[int, Meta(ge=256, le=1 << 30)] = 4096
    description: str = ""
    sources: tuple[str, ...] = ()  # where the figures come from, and which are estimates

    @property
    def cores(self) -> int:
        return self.nodes * self.cores_per_node

    @property
    def cpus(self) -> int:
        return self.cores * self.threads_per_core
