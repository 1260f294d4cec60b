"""Reads the samples in another tool's file, whichever kind it is."""

from __future__ import annotations

import contextlib
import itertools
import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from io import BufferedReader
from typing import TYPE_CHECKING, NamedTuple

from whymiss.errors import WhymissError
from whymiss.machine import Machine, defaults, load_machine
from whymiss.machine.cpus import CpuMap, described_cpus
from whymiss.machine.description import MAX_CPUS
from whymiss.pipeline.sampled.inputs import Attribution, Setting
from whymiss.sampling import Recording, is_perf_data, require_memory_samples
from whymiss.sampling.perf_data.reader import read_packed

if TYPE_CHECKING:
    from whymiss.sampling.foreign.listing import Listing

STANDARD_INPUT = "-"


class Imported(NamedTuple):
    """The arguments of `sampled_run`."""

    recording: Recording
    setting: Setting
    attribution: Attribution | None


def read_samples(path: str, binaries: Sequence[str], machine: str | None) -> Imported:
    """`machine` is as for `load_machine`, and None if the file is to tell."""
    given = load_machine(machine) if machine else None
    name = "Standard input" if path == STANDARD_INPUT else path
    recording, listing = _read(path, name)
    require_memory_samples(recording, name)
    notes, attribution = list(recording.warnings), None
    if listing:
        from whymiss.pipeline.sampled.told import attribution_of, guessed_mappings

        attribution = attribution_of(listing)
        if not recording.mappings:
            guessed = (each for binary in binaries for each in guessed_mappings(listing, binary))
            recording = replace(recording, mappings=tuple(guessed))
    described = described_cpus(given, machine) if given and machine else CpuMap()
    told = recording.node_of_cpu
    if any(described.nodes.get(cpu, node) != node for cpu, node in told.items()):
        notes.append("The file and --machine put CPUs on different nodes; those of --machine hold.")
    command = recording.command
    setting = Setting(
        _source(recording, listing),
        given or _recorded_machine(recording),
        described if described.nodes else CpuMap(told),
        command[command.index("--") + 1 :] if "--" in command else (),
        notes=notes,
        binaries=binaries,
        estimate=given,
        counts_losses=not listing or bool(recording.lost),
    )
    return Imported(recording, setting, attribution)


def _read(path: str, name: str) -> tuple[Recording, Listing | None]:
    if os.path.isfile(os.path.join(path, "data")):  # as `perf record --threads` writes
        return read_packed(path), None
    with _opened(path) as file:
        if is_perf_data(file.peek()) or not file.peek():
            return read_packed(path if file.seekable() and path != STANDARD_INPUT else file), None
        from whymiss.sampling.foreign import memaxes, perf_script, text

        lines = text.lines_of(file, name)
        start = list(itertools.islice(lines, memaxes.HEADER_WITHIN))
        if is_perf_data("".join(start[:1]).encode()):
            raise WhymissError(f"{name} is a compressed perf.data; unpack it first.")
        lines = itertools.chain(start, lines)
        if header := memaxes.find_header(start):
            listing = memaxes.read_csv(lines, name, header)
        else:
            listing = perf_script.read_script(lines, name)
        return listing.recording, listing


@contextlib.contextmanager
def _opened(path: str) -> Iterator[BufferedReader]:
    if path == STANDARD_INPUT and (not sys.stdin or sys.stdin.isatty()):
        raise WhymissError("Nothing is piped in; try `perf script | whymiss import -`.")
    try:
        is_piped = path == STANDARD_INPUT
        with open(sys.stdin.fileno() if is_piped else path, "rb", closefd=not is_piped) as file:
            yield file
    except OSError as error:
        raise WhymissError(f"Cannot read {path} ({error.strerror}); check the path.") from None


def _source(recording: Recording, listing: Listing | None) -> str:
    kind = listing.source if listing else "perf.data"
    events = [
        e.name for e in recording.events if e.role not in ("timer", "other") and e.name != kind
    ]
    return f"{kind} ({', '.join(dict.fromkeys(events))})" if events else kind


def _recorded_machine(recording: Recording) -> Machine:
    """Files say little of theirs. Its clock turns cycles into seconds."""
    clock = defaults.clock_in(recording.processor or "")
    ghz = clock or defaults.GHZ
    nodes = len(set(recording.node_of_cpu.values())) or 1
    cpus = min(max(recording.cpus or 0, len(recording.node_of_cpu), nodes), MAX_CPUS)
    machine = Machine(
        name="recorded",
        description=(recording.processor or "an unknown computer")[:200],
        ghz=ghz,
        nodes=nodes,
        cores_per_node=max(cpus // nodes, 1),
        caches=(),
        tlbs=(),
        memory=defaults.memory(ghz, nodes),
        sources=("Clock: the processor's name." if clock else "Default: the clock.",),
    )
    machine = defaults.with_caches(machine, [defaults.Geometry(0, 0, 0)], "the file")
    return defaults.with_core(machine, "", 0, 0)
