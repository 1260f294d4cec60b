"""Prints machine descriptions."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from whymiss.machine import Machine
from whymiss.machine.dram_table import summary
from whymiss.machine.units import format_size
from whymiss.report.terminal import Heading, Terminal, figures
from whymiss.text import describe_dram, number, plural

_HUGE_PAGES = {"always": "always", "madvise": "where madvise asks for them", "never": "never"}


def print_machines(machines: Sequence[Machine]) -> None:
    Terminal().table(
        [Heading("name"), *figures("nodes", "cores"), Heading("description")],
        ([each.name, str(each.nodes), str(each.cores), each.description] for each in machines),
    )


def print_machine(machine: Machine) -> None:
    terminal = Terminal()
    terminal.say(": ".join(filter(None, [machine.name, machine.description])), "bold")
    terminal.say(
        f"{plural(machine.nodes, 'node')} of {plural(machine.cores_per_node, 'core')}, "
        f"{_threads(machine)}, {machine.ghz:g} GHz. Latencies are in cycles."
    )
    terminal.say()
    _print_caches(terminal, machine)
    terminal.say()
    _print_prefetchers(terminal, machine)
    terminal.say()
    if machine.tlbs:
        terminal.table(
            [Heading("TLB"), *figures("entries", "ways", "miss latency")],
            (
                [f"L{level}", str(tlb.entries), str(tlb.ways), str(tlb.miss_latency)]
                for level, tlb in enumerate(machine.tlbs, 1)
            ),
        )
        terminal.say()
    if machine.walks:
        terminal.table(
            figures("random access over", "translation", "with huge pages"),
            (
                [format_size(walk.footprint), str(walk.latency), number(walk.huge_latency)]
                for walk in machine.walks
            ),
        )
        terminal.say()
    memory = machine.memory
    terminal.say(
        f"Memory: latency {memory.latency}, {memory.bandwidth / 1e9:g} GB/s a node, "
        f"{format_size(machine.page_size)} pages in {memory.frames} frames."
    )
    terminal.say(describe_dram(summary(machine.dram_or_default, machine.dram is None)))
    terminal.say(f"Transparent huge pages: {_HUGE_PAGES[machine.huge_pages]}.")
    if machine.nodes > 1:
        terminal.say(
            f"Remote: latency {memory.remote_latency}, "
            f"{memory.remote_bandwidth / 1e9:g} GB/s a link and direction."
        )
    _print_core(terminal, machine)
    if machine.sources:
        terminal.say()
    for source in machine.sources:
        terminal.say(source, "dim")


def print_calibration(machine: Machine, path: Path) -> None:
    print_machine(machine)
    terminal = Terminal()
    terminal.say()
    terminal.say(f"Saved in {path}. Commands use it only when --machine names it.")
    # A bare name could pass for a preset's or for an option.
    is_plain = path.is_absolute() or (path.suffix == ".toml" and str(path)[0] != "-")
    argument = shlex.quote(str(path) if is_plain else f"./{path}")
    terminal.say(f"Next: whymiss run --machine {argument} -- PROGRAM")


def _threads(machine: Machine) -> str:
    threads, singles = plural(machine.threads_per_core, "thread"), machine.single_thread_cores
    if machine.threads_per_core == 1 or not singles:
        return f"{threads} a core"
    return (
        f"{plural(machine.cores - singles, 'core')} with {threads} and {singles} with one "
        f"({machine.cpus} CPUs)"
    )


def _print_caches(terminal: Terminal, machine: Machine) -> None:
    terminal.table(
        [
            Heading("cache"),
            *figures("size", "ways", "line", "load", "store", "GB/s", "cores"),
            Heading("policies"),
        ],
        (
            [
                f"L{level}",
                format_size(cache.size),
                *map(str, [cache.ways, cache.line, cache.latency, cache.store_latency]),
                f"{cache.bandwidth / 1e9:.4g}" if cache.bandwidth else "-",
                str(cache.shared_by),
                f"{cache.replacement}, write-{cache.write}, {cache.inclusion}",
            ]
            for level, cache in enumerate(machine.caches, 1)
        ),
    )


def _print_prefetchers(terminal: Terminal, machine: Machine) -> None:
    if not machine.prefetchers:
        terminal.say("No prefetchers.")
        return
    terminal.table(
        [Heading("prefetcher"), Heading("cache"), *figures("degree", "distance", "entries")],
        (
            [each.kind, f"L{each.level}", *map(str, [each.degree, each.distance, each.entries])]
            for each in machine.prefetchers
        ),
    )


def _print_core(terminal: Terminal, machine: Machine) -> None:
    core = machine.core
    terminal.say(
        f"A core: {core.issue_width:g} instructions a cycle from a window of {core.window}, "
        f"{core.flops_per_cycle:g} FLOPs a cycle ({core.flops_per_cycle * machine.ghz:.4g} GFLOP/s)"
        f", {core.outstanding_misses:g} misses at once, {core.bandwidth / 1e9:g} GB/s from memory."
    )
    terminal.say(f"Page faults: {core.page_fault:,} cycles; {core.huge_page_fault:,} if huge.")
