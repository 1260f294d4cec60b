"""Which core and node each CPU belongs to, by Linux's numbers. A Machine numbers them anew."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from whymiss.kernel.cpus import node_cpus, online_cpus, siblings_of
from whymiss.machine.description import Machine


@dataclass(frozen=True)
class CpuMap:
    """A CPU that is left out is unknown. Cores are numbered node by node, as in a Machine."""

    nodes: Mapping[int, int] = field(default_factory=dict)
    cores: Mapping[int, int] = field(default_factory=dict)

    @classmethod
    def of(cls, nodes: Mapping[int, int], cores: list[list[int]]) -> "CpuMap":
        """From the CPUs of each core."""
        ordered = sorted(filter(None, cores), key=lambda cpus: (nodes.get(cpus[0], 0), cpus))
        return cls(nodes, {cpu: core for core, cpus in enumerate(ordered) for cpu in cpus})


def host_cpus(root: Path = Path("/")) -> CpuMap:
    online = online_cpus(root)
    nodes = {cpu: node for node, cpus in node_cpus(root).items() for cpu in cpus}
    cores = {siblings_of(cpu, root) for cpu in online}
    return CpuMap.of(nodes or dict.fromkeys(online, 0), list(map(list, cores)))


def described_cpus(machine: Machine, spec: str) -> CpuMap:
    """Of the machine that `load_machine(spec)` gave. Only hwloc and Linux know real numbers."""
    if spec == "host":
        return host_cpus()
    if machine.inventory and Path(spec).is_file():
        from whymiss.machine.hwloc import cpus_by_node_and_core

        return CpuMap.of(*cpus_by_node_and_core(Path(spec).read_bytes()))
    return CpuMap()
