"""This computer's CPUs, cores and memory nodes, by Linux's numbers."""

import os
from pathlib import Path

from whymiss.kernel.files import expand_list, read_text

ROOT = Path("/")
SYSTEM = "sys/devices/system"

Cpus = tuple[int, ...]


def read_list(path: Path) -> Cpus:
    return expand_list(read_text(path))


def online_cpus(root: Path = ROOT) -> Cpus:
    return read_list(root / SYSTEM / "cpu/online") or tuple(range(os.cpu_count() or 1))


def siblings_of(cpu: int, root: Path = ROOT) -> Cpus:
    """The CPUs of its core, itself among them."""
    return read_list(root / SYSTEM / f"cpu/cpu{cpu}/topology/thread_siblings_list") or (cpu,)


def node_cpus(root: Path = ROOT) -> dict[int, Cpus]:
    """By rising node. Empty if the kernel has no NUMA."""
    lists = (root / SYSTEM).glob("node/node[0-9]*/cpulist")
    return dict(sorted((int(p.parent.name.removeprefix("node")), read_list(p)) for p in lists))


def first_processor(root: Path = ROOT) -> dict[str, str]:
    """Its fields in /proc/cpuinfo. Reads no further, as the kernel takes its time over each."""
    fields = {}
    try:
        with (root / "proc/cpuinfo").open(errors="replace") as lines:
            for line in lines:
                if not line.strip():
                    break
                key, _, value = line.partition(":")
                fields[key.strip()] = value.strip()
    except OSError:
        pass
    return fields
