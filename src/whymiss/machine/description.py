"""What a machine is. Sizes are in bytes, bandwidths in bytes a second, latencies in cycles."""

from math import gcd
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from whymiss.machine.dram import Dram
from whymiss.machine.dram_catalogue import default_dram, generic_dram

HUGE_PAGE = 2 << 20
MAX_CPUS = 8192
MAX_LEVELS = 8
MAX_PREFETCHERS = 16
MAX_WAYS = 4096
MIN_BANDWIDTH = 1e6

# msgspec holds a machine file to these ranges as it reads it.
Cycles = Annotated[int, Meta(ge=0, le=100_000)]
CpuCount = Annotated[int, Meta(ge=1, le=MAX_CPUS)]
Ways = Annotated[int, Meta(ge=1, le=MAX_WAYS)]
Bandwidth = Annotated[float, Meta(ge=MIN_BANDWIDTH, le=1e15)]
FaultCycles = Annotated[int, Meta(ge=0, le=10**9)]
HugePages = Literal["always", "madvise", "never"]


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
    bandwidth: Bandwidth | None = None  # of the data that hits here, to one core

    @property
    def sets(self) -> int:
        return self.size // (self.ways * self.line)


class Tlb(Struct, frozen=True, forbid_unknown_fields=True):
    entries: Annotated[int, Meta(ge=1, le=1 << 16)]
    ways: Ways
    miss_latency: Cycles


class Walk(Struct, frozen=True, forbid_unknown_fields=True):
    """What translation adds to a random access. It grows as page tables outgrow the caches."""

    footprint: Annotated[int, Meta(ge=1, le=1 << 50)]
    latency: Cycles
    huge_latency: Cycles | None = None


class Prefetcher(Struct, frozen=True, forbid_unknown_fields=True):
    kind: str
    level: Annotated[int, Meta(ge=1, le=MAX_LEVELS)]  # the cache that trains it, and that it fills
    degree: Annotated[int, Meta(ge=1, le=64)] = 1  # the lines that it asks for at a time
    distance: Annotated[int, Meta(ge=1, le=256)] = 1  # how far ahead it runs, in lines or strides
    entries: Annotated[int, Meta(ge=1, le=4096)] = 16  # the streams or instructions that it follows


class Core(Struct, frozen=True, forbid_unknown_fields=True):
    """What limits one core's speed, besides the latencies."""

    issue_width: Annotated[float, Meta(ge=0.1, le=64)] = 4.0  # instructions a cycle
    window: Annotated[int, Meta(ge=1, le=1 << 16)] = 224  # instructions in flight
    flops_per_cycle: Annotated[float, Meta(ge=0.01, le=65536)] = 16.0  # in double precision
    outstanding_misses: Annotated[float, Meta(ge=1, le=4096)] = 10.0
    bandwidth: Bandwidth = 10e9  # from memory, while the other cores are idle
    page_fault: FaultCycles = 2_500  # the first touch of a page, with its clearing
    huge_page_fault: FaultCycles = 250_000
    walk_interval: Cycles = 15  # the least between the starts of two page walks


class Memory(Struct, frozen=True, forbid_unknown_fields=True):
    latency: Cycles
    remote_latency: Cycles
    bandwidth: Bandwidth  # per node
    remote_bandwidth: Bandwidth  # per link and direction
    frames: Literal["scattered", "identity"] = "scattered"


class Inventory(Struct, frozen=True, forbid_unknown_fields=True):
    """What an hwloc file lists, which can be more than is simulated."""

    packages: int
    nodes: int
    l3_caches: int
    cores: int
    cpus: int


class Machine(Struct, frozen=True, forbid_unknown_fields=True):
    """Cores are numbered node by node, and CPUs first one of each core, then their siblings."""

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
    huge_pages: HugePages = "never"  # Linux's setting for transparent huge pages
    single_thread_cores: Annotated[int, Meta(ge=0)] = 0  # the last cores of a hybrid processor
    prefetchers: tuple[Prefetcher, ...] = ()
    core: Core = Core()
    walks: tuple[Walk, ...] = ()  # by rising footprint
    calibrated: bool = False  # its speeds were measured by `machine calibrate`
    dram: Dram | None = None
    inventory: Inventory | None = None

    @property
    def dram_or_default(self) -> Dram:
        return self.dram or default_dram(self.memory.bandwidth)

    @property
    def hertz(self) -> float:
        return self.ghz * 1e9

    @property
    def cores(self) -> int:
        return self.nodes * self.cores_per_node

    @property
    def cpus(self) -> int:
        return self.cores + self._threaded_cores * (self.threads_per_core - 1)

    @property
    def _threaded_cores(self) -> int:
        return self.cores - self.single_thread_cores

    def core_of(self, cpu: int) -> int:
        if not 0 <= cpu < self.cpus:
            raise ValueError(f"{self.name} has no CPU {cpu}")
        return cpu if cpu < self.cores else (cpu - self.cores) % self._threaded_cores

    def node_of(self, cpu: int) -> int:
        return self.core_of(cpu) // self.cores_per_node

    def share(self, ranks_on_node: int) -> "Machine":
        """What each of that many ranks on this computer gets.

        Ranks are dealt evenly over the NUMA nodes, and all get the share of the most crowded.
        """
        if ranks_on_node < 1:
            raise ValueError(f"a machine cannot be shared by {ranks_on_node} ranks")
        if ranks_on_node == 1:
            return self
        nodes, crowd = max(1, self.nodes // ranks_on_node), -(-ranks_on_node // self.nodes)
        cores_per_node = max(1, self.cores_per_node // crowd)
        cores = nodes * cores_per_node
        caches: list[Cache] = []
        for cache in reversed(self.caches):
            if cache.shared_by > 1:
                outer = caches[0].shared_by if caches else cores
                shared_by = min(cache.shared_by, outer)
                if caches:  # an instance must lie within one of the next level
                    shared_by = gcd(shared_by, outer)
                all_sets = cache.sets * -(-self.cores // cache.shared_by)
                sets = all_sets * nodes // (self.nodes * crowd * -(-cores // shared_by))
                size = min(max(1, sets), cache.sets) * cache.ways * cache.line
                cache = replace(cache, size=size, shared_by=shared_by)
            caches.insert(0, cache)
        memory = replace(
            self.memory,
            bandwidth=max(MIN_BANDWIDTH, self.memory.bandwidth / crowd),
            remote_bandwidth=max(MIN_BANDWIDTH, self.memory.remote_bandwidth / crowd),
        )
        if (dram := self.dram) and (channels := max(1, dram.channels // crowd)) < dram.channels:
            address_map = generic_dram(dram.device, channels, dram.ranks).map
            dram = replace(dram, channels=channels, map=address_map)
        sentence = (
            f"As one of {ranks_on_node} ranks on the machine, each has {cores} of its "
            f"{self.cores} cores, and {nodes}/{self.nodes * crowd} of its shared caches and "
            "memory bandwidth."
        )
        return replace(
            self,
            nodes=nodes,
            cores_per_node=cores_per_node,
            single_thread_cores=self.single_thread_cores * cores // self.cores,
            caches=tuple(caches),
            memory=memory,
            dram=dram,
            core=replace(self.core, bandwidth=min(self.core.bandwidth, memory.bandwidth)),
            sources=(*self.sources, sentence),
        )
