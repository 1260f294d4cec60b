"""Turns a plan's words into this computer's nodes, CPUs and address bits."""

import itertools
import os
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from whymiss.errors import WhymissError
from whymiss.kernel.files import expand_list, read_text
from whymiss.placement.plan.description import ALL, Colours, Nodes, Rule, Threads
from whymiss.text import numbered

HUGE_PAGE_SETTING = Path("/sys/kernel/mm/transparent_hugepage/enabled")


def usable_nodes() -> tuple[int, ...]:
    """Those with memory that our cpuset allows."""
    listed = re.search(r"Mems_allowed_list:(.*)", read_text(Path("/proc/self/status")))
    return expand_list(listed[1]) if listed else (0,)


def nodes_of(rule: Rule) -> tuple[int, ...]:
    nodes: Nodes = (rule.node,) if rule.node is not None else rule.interleave or rule.block or ()
    return usable_nodes() if nodes == ALL else nodes


def lacking(noun: str, wanted: Collection[int], usable: Collection[int]) -> str | None:
    if not (missing := set(wanted) - set(usable)):
        return None
    return f"{numbered(noun, missing)} cannot be used here, only {numbered(noun, usable)}"


def has_huge_pages() -> bool:
    return bool(re.search(r"\[(always|madvise)]", read_text(HUGE_PAGE_SETTING)))


def seats(threads: Threads) -> Sequence[int]:
    """The CPU of each thread in turn. Raises ValueError with the reason if there are none."""
    from whymiss.machine.cpus import host_cpus

    cpus, usable = host_cpus(), os.sched_getaffinity(0)
    if isinstance(threads.bind, tuple):
        if reason := lacking("CPU", threads.bind, usable):
            raise ValueError(reason)
        return threads.bind
    by_core, by_node = defaultdict(list), defaultdict(list)
    for cpu in sorted(usable):
        by_core[cpus.cores.get(cpu, cpu)].append(cpu)
    # Every core is used before any core's second CPU.
    compact = _in_turn([by_core[core] for core in sorted(by_core)])
    for cpu in compact:
        by_node[cpus.nodes.get(cpu, 0)].append(cpu)
    if threads.nodes:
        if reason := lacking("node", threads.nodes, by_node):
            raise ValueError(reason)
        turns = {node: itertools.cycle(own) for node, own in by_node.items()}
        return [next(turns[node]) for node in threads.nodes]
    return compact if threads.bind == "compact" else _in_turn(list(by_node.values()))


def _in_turn(groups: list[list[int]]) -> list[int]:
    return [cpu for turn in itertools.zip_longest(*groups) for cpu in turn if cpu is not None]


def colouring(colours: Colours) -> tuple[Sequence[int], int]:
    """The masks, and what is subtracted from an address before they apply."""
    if colours.masks:
        return colours.masks, 0
    from whymiss.machine import load_machine
    from whymiss.machine.colours import bank_colours, cache_colours
    from whymiss.machine.dram_table import map_name

    machine = load_machine(colours.machine or "host")
    if colours.by == "banks" and (not machine.dram or map_name(machine.dram) == "generic"):
        raise WhymissError(
            f"The plan colours by banks, but those of {machine.name} are unknown; find them with "
            "`whymiss machine dram-map -o FILE`, and name that file as machine in [colours]."
        )
    if not (masks := (bank_colours if colours.by == "banks" else cache_colours)(machine)):
        raise WhymissError(
            f"On {machine.name}, each page spans all the {colours.by}; colour by something else."
        )
    return masks, machine.dram_or_default.map.offset if colours.by == "banks" else 0
