"""The text of the files in which Linux describes CPUs and nodes, for a simulated machine.

Their forms are those of Documentation/ABI/stable/sysfs-devices-system-cpu and sysfs-devices-node.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

from whymiss.machine import Machine
from whymiss.text import runs

LOCAL_DISTANCE = 10

Files = dict[str, str]  # by path below a directory


class Group:
    """Some CPUs or nodes, in the kernel's two notations."""

    def __init__(self, members: Iterable[int], width: int) -> None:
        self.members = list(members)
        self._width = width

    @cached_property
    def ranges(self) -> str:
        return ",".join(runs(self.members))

    @cached_property
    def mask(self) -> str:
        bits = sum(1 << member for member in self.members)
        shifts = reversed(range(0, self._width, 32))
        return ",".join(f"{bits >> shift & 0xFFFF_FFFF:08x}" for shift in shifts)


class Sysfs:
    """`shown` are the machine's CPUs that the program sees, which it numbers from 0."""

    def __init__(self, machine: Machine, shown: Sequence[int]) -> None:
        self._machine = machine
        self._cores = [machine.core_of(cpu) for cpu in shown]
        self._groups: dict[int, dict[int, Group]] = {}
        self.cpus = Group(range(len(shown)), len(shown))
        self.nodes = Group(range(machine.nodes), machine.nodes)

    def _neighbours(self, core: int, cores: int) -> Group:
        """The CPUs of the block of so many cores that has this one."""
        if cores not in self._groups:
            blocks = defaultdict(list)
            for cpu, its_core in enumerate(self._cores):
                blocks[its_core // cores].append(cpu)
            self._groups[cores] = {n: Group(cpus, len(self._cores)) for n, cpus in blocks.items()}
        return self._groups[cores].get(core // cores) or Group((), len(self._cores))

    def cpu(self, cpu: int) -> Files:
        """A node stands for a package too."""
        core, per_node = self._cores[cpu], self._machine.cores_per_node
        files = {
            "online": "1",
            "topology/core_id": str(core),
            "topology/physical_package_id": str(core // per_node),
        }
        names = {"thread_siblings": 1, "core_cpus": 1}
        names |= {"core_siblings": per_node, "package_cpus": per_node}
        for name, cores in names.items():
            group = self._neighbours(core, cores)
            files |= {f"topology/{name}": group.mask, f"topology/{name}_list": group.ranges}
        for index, cache in enumerate(self._machine.caches):
            group = self._neighbours(core, cache.shared_by)
            facts = {
                "level": index + 1,
                "type": "Unified" if index else "Data",
                "size": f"{cache.size // 1024}K",
                "ways_of_associativity": cache.ways,
                "number_of_sets": cache.sets,
                "coherency_line_size": cache.line,
                "physical_line_partition": 1,
                "shared_cpu_map": group.mask,
                "shared_cpu_list": group.ranges,
            }
            files |= {f"cache/index{index}/{name}": str(fact) for name, fact in facts.items()}
        return files

    def node(self, node: int) -> Files:
        """Simulated nodes never fill, so each has the host's memory, all free."""
        per_node, memory = self._machine.cores_per_node, self._machine.memory
        group = self._neighbours(node * per_node, per_node)
        remote = round(LOCAL_DISTANCE * memory.remote_latency / max(memory.latency, 1))
        distances = [max(remote, LOCAL_DISTANCE + 1)] * self._machine.nodes
        distances[node] = LOCAL_DISTANCE
        size = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 1024
        return {
            "cpumap": group.mask,
            "cpulist": group.ranges,
            "distance": " ".join(map(str, distances)),
            "meminfo": f"Node {node} MemTotal: {size} kB\nNode {node} MemFree: {size} kB",
        }

    def cpuinfo(self, hosts: str) -> str:
        """The host's first CPU, as many times as needed."""
        template = [line.partition(":")[::2] for line in hosts.partition("\n\n")[0].splitlines()]
        per_node = self._machine.cores_per_node
        lines = []
        for number, core in enumerate(self._cores):
            siblings = self._neighbours(core, per_node).members
            own = dict.fromkeys(("processor", "apicid", "initial apicid"), number)
            own |= {"physical id": core // per_node, "core id": core, "siblings": len(siblings)}
            own |= {"cpu cores": len({self._cores[cpu] for cpu in siblings})}
            lines += [f"{key}: {own.get(key.strip(), value.strip())}" for key, value in template]
            lines.append("")
        return "\n".join(lines)

    def status(self, hosts: str) -> str:
        """That of a process which may use every CPU and node."""
        for name, group in ("Cpus", self.cpus), ("Mems", self.nodes):
            lines = f"{name}_allowed:\t{group.mask}\n{name}_allowed_list:\t{group.ranges}"
            hosts = re.sub(rf"{name}_allowed:.*\n{name}_allowed_list:.*", lines, hosts)
        return hosts.removesuffix("\n")
