"""Fits an hwloc topology to a Machine, whose nodes and caches are all alike, and says how."""

import re
from collections.abc import Iterator
from functools import reduce
from operator import or_
from statistics import fmean
from xml.etree.ElementTree import Element

import msgspec

from whymiss.machine import defaults
from whymiss.machine.checks import problems
from whymiss.machine.defaults import Geometry
from whymiss.machine.description import MAX_CPUS, Inventory, Machine, Memory
from whymiss.machine.topology import EXPORT, Topology, bitmap, integer

MAX_NODES = 1024  # as in Linux


def parse_hwloc(data: bytes, name: str) -> Machine:
    """Raises ValueError with a cause and a remedy."""
    topology = Topology(data)
    cores = _cores(topology)
    homes = _homes(topology, reduce(or_, cores))
    inventory = Inventory(
        packages=len(topology.objects("Package", "Socket")),
        nodes=len(topology.objects("NUMANode")) or 1,
        l3_caches=sum(integer(cache, "depth") == 3 for cache in topology.data_caches()),
        cores=len(cores),
        cpus=sum(core.bit_count() for core in cores),
    )
    nodes = len(homes) or 1
    ghz, clock_source = _clock(topology)
    memory, memory_sources = _memory(topology, homes, ghz)
    family, model = (topology.info(f"CPU{key}Number") for key in ("Family", "Model"))
    levels, level_sources = _levels(topology, cores)
    threads_per_core = max(core.bit_count() for core in cores)
    page_sizes = [integer(page, "size") for page in topology.root.iter("page_type")]
    machine = Machine(
        name=name,
        description=topology.info("CPUModel")[:200] or "an hwloc topology",
        ghz=ghz,
        nodes=nodes,
        cores_per_node=-(-len(cores) // nodes),
        threads_per_core=threads_per_core,
        single_thread_cores=sum(core.bit_count() == 1 < threads_per_core for core in cores),
        caches=(),
        tlbs=(),
        memory=memory,
        page_size=min(filter(None, page_sizes), default=4096),
        huge_pages="madvise",
        inventory=inventory,
    )
    sources = (
        *_departures(topology, cores, homes, inventory, machine),
        clock_source,
        *memory_sources,
        "Default: transparent huge pages where madvise asks; cache latencies; "
        "LRU, write-back caches that are non-inclusive unless the file says otherwise.",
        *level_sources,
    )
    machine = msgspec.structs.replace(machine, sources=sources)
    machine = defaults.with_caches(machine, levels, "the hwloc file")
    vendor = topology.info("CPUVendor")
    return _checked(defaults.with_core(machine, vendor, _whole(family), _whole(model)))


def cpus_by_node_and_core(data: bytes) -> tuple[dict[int, int], list[list[int]]]:
    """By Linux's numbers: the node of each CPU, and the CPUs of each core."""

    def members(cpus: int) -> list[int]:
        return [cpu for cpu in range(min(cpus.bit_length(), MAX_CPUS)) if cpus >> cpu & 1]

    topology = Topology(data)
    cores = _cores(topology)
    homes = _homes(topology, reduce(or_, cores)).items()
    nodes = {cpu: integer(node, "os_index") for node, cpus in homes for cpu in members(cpus)}
    return nodes, list(map(members, cores))


def _checked(machine: Machine) -> Machine:
    try:
        msgspec.convert(msgspec.to_builtins(machine), Machine)
    except msgspec.ValidationError as error:
        figure = str(error).partition("$.")[2].rstrip("`")
        raise ValueError(f"it puts {figure} out of range; describe the machine in TOML") from None
    for problem in problems(machine):
        raise ValueError(problem)
    return machine


def _cores(topology: Topology) -> list[int]:
    """The CPUs of each core, the one that stands for all first. A PU outside any core is a core."""
    pus = topology.objects("PU")
    if len(pus) > MAX_CPUS:
        raise ValueError(f"it has {len(pus):,} CPUs; describe at most {MAX_CPUS:,}")
    cpus = [bitmap(pu) for pu in pus]
    free = reduce(or_, cpus, 0)
    if not pus or any(cpu < 0 or cpu.bit_count() != 1 for cpu in cpus):
        raise ValueError(f"it lists no PU objects, or one that is not one CPU; {EXPORT}")
    if free.bit_count() < len(pus):
        raise ValueError(f"it lists a CPU twice; {EXPORT} on one computer")
    cores = []
    for group in [*map(bitmap, topology.objects("Core")), *cpus]:
        if group & free:
            cores.append(group & free)
            free &= ~group
    kinds = topology.cpu_kinds()
    # To hwloc, a higher "efficiency" means a faster core.
    best = max(kinds, key=lambda kind: integer(kind, "forced_efficiency"), default=None)
    fastest = 0 if best is None else bitmap(best)
    return sorted(cores, key=lambda core: (-core.bit_count(), not core & fastest))


def _homes(topology: Topology, cpus: int) -> dict[Element, int]:
    """The nodes where some CPUs' pages go by default, with those CPUs.

    hwloc gives HBM, NVM, CXL and GPU memory the CPUs near it, so several nodes can list a CPU.
    """
    nodes = topology.objects("NUMANode")
    if len(nodes) > MAX_NODES:
        raise ValueError(f"it has {len(nodes):,} nodes; describe at most {MAX_NODES:,}")

    def preference(node: Element) -> tuple[bool, int, int]:
        is_special = node.get("subtype", "DRAM") != "DRAM"
        return is_special, (bitmap(node) & cpus).bit_count(), integer(node, "os_index")

    homes, homeless = {}, cpus
    for node in sorted(nodes, key=preference):
        if near := bitmap(node) & homeless:
            homes[node] = near
            homeless &= ~near
    return homes


def _departures(
    topology: Topology, cores: list[int], homes: dict[Element, int], has: Inventory, fit: Machine
) -> Iterator[str]:
    yield (
        f"The hwloc file lists packages: {has.packages}, nodes: {has.nodes}, "
        f"L3 caches: {has.l3_caches}, cores: {has.cores}, hardware threads: {has.cpus}."
    )
    if has.nodes > fit.nodes:
        yield (
            f"Left out: {has.nodes - fit.nodes} of the {has.nodes} nodes, "
            "which are no CPU's ordinary memory."
        )
    if has.packages > fit.nodes:
        yield "The file has fewer nodes than packages, so traffic between packages can be local."
    if topology.objects("MemCache"):
        yield "Left out: the memory-side caches."
    is_even = len({cpus.bit_count() for cpus in homes.values()}) <= 1
    if not is_even or (fit.cores, fit.cpus) != (has.cores, has.cpus):
        yield (
            f"Evened out: the nodes or cores differ in size, and are simulated as {fit.cpus} CPUs "
            f"with {fit.cores_per_node} cores a node."
        )
    if fit.single_thread_cores:
        yield f"The last {fit.single_thread_cores} cores have one thread each."
    if fit.single_thread_cores or len(topology.cpu_kinds()) > 1:
        yield "The cores differ: all get the caches of the fastest with the most threads."
    listed, root = reduce(or_, cores), topology.root
    if "allowed_cpuset" in root.attrib and listed & ~bitmap(root, "allowed_cpuset"):
        yield "CPUs that the file lists as disallowed are simulated too."
    if bitmap(root, "complete_cpuset") & ~listed:
        yield (
            "Left out: offline or disallowed CPUs that the file does not describe; "
            "`lstopo --disallowed` describes the disallowed ones."
        )


def _levels(topology: Topology, cores: list[int]) -> tuple[list[Geometry], list[str]]:
    caches = {
        integer(cache, "depth"): cache
        for cache in topology.data_caches()
        if bitmap(cache) & cores[0] and integer(cache, "cache_size") > 0
    }
    levels, sources = [], []
    for depth in range(1, 5):
        if depth in caches:
            levels.append(_geometry(caches[depth], cores))
        elif depth < max(caches, default=0) and depth <= len(defaults.PRIVATE_CACHES):
            line = max(0, integer(caches[min(caches)], "cache_linesize"))
            default = defaults.PRIVATE_CACHES[depth - 1]
            levels.append(default._replace(line=line or default.line))
            sources.append(f"Default: L{depth}, which the file omits.")
    if 5 in caches:
        sources.append("Left out: L5.")
    return levels, sources


def _geometry(cache: Element, cores: list[int]) -> Geometry:
    cpus = bitmap(cache)
    inclusive = cache.find("info[@name='Inclusive'][@value='1']")
    return Geometry(
        size=integer(cache, "cache_size"),
        ways=integer(cache, "cache_associativity"),
        line=max(0, integer(cache, "cache_linesize")),
        shared_by=sum(bool(core & cpus) for core in cores),
        is_inclusive=inclusive is not None or cache.get("cache_inclusive") == "1",
    )


def _clock(topology: Topology) -> tuple[float, str]:
    if ghz := defaults.clock_in(topology.info("CPUModel")):
        return ghz, "Clock: the processor's name."
    for name in ("FrequencyBaseMHz", "FrequencyMaxMHz"):
        infos = [kind.find(f"info[@name='{name}']") for kind in topology.cpu_kinds()]
        if mhz := max((integer(info, "value") for info in infos if info is not None), default=0):
            return mhz / 1e3, f"Clock: the file's {name}."
    return defaults.GHZ, "Default: the clock."


def _memory(topology: Topology, homes: dict[Element, int], ghz: float) -> tuple[Memory, list[str]]:
    latency, remote_latency = _local_and_remote(topology, homes, "Latency", 1)
    bandwidth, remote_bandwidth = _local_and_remote(topology, homes, "Bandwidth", 1 << 20)
    slowdowns = [
        distance / row[start]
        for start, row in topology.distances().items()
        if start in homes and row[start] > 0
        for end, distance in row.items()
        if end in homes and end is not start and distance > 0
    ]
    slowdown = fmean(slowdowns) if slowdowns else None
    figures = {"memory latency": latency, "memory bandwidth": bandwidth}
    sources = []
    if len(homes) > 1:
        figures["remote bandwidth"] = remote_bandwidth
        if slowdown and not remote_latency:
            sources.append(
                f"Remote latency: {slowdown:.3g} times the local one, the mean of the file's "
                f"distances ({min(slowdowns):.3g} to {max(slowdowns):.3g})."
            )
        else:
            figures["remote latency"] = remote_latency
    if given := ", ".join(name for name, figure in figures.items() if figure):
        sources.append(f"The mean of the file's memory attributes: {given}.")
    if missing := ", ".join(name for name, figure in figures.items() if not figure):
        sources.append(f"Default: {missing}.")
    memory = defaults.memory(
        ghz,
        len(homes) or 1,
        nanoseconds=latency,
        remote_nanoseconds=remote_latency,
        remote_slowdown=slowdown,
        bandwidth=bandwidth,
        remote_bandwidth=remote_bandwidth,
    )
    return memory, sources


def _local_and_remote(
    topology: Topology, homes: dict[Element, int], attribute: str, unit: int
) -> tuple[float | None, float | None]:
    """An attribute's means, seen from a node's own CPUs and from others."""
    cpus_of = {node.get("gp_index"): cpus for node, cpus in homes.items()}
    local: list[int] = []
    remote: list[int] = []
    for target, initiator, value in topology.memory_attribute(attribute):
        if initiator and target in cpus_of:
            (local if initiator & cpus_of[target] else remote).append(value * unit)
    return fmean(local) if local else None, fmean(remote) if remote else None


def _whole(text: str) -> int:
    return int(text) if re.fullmatch(r"[0-9]{1,9}", text) else 0
