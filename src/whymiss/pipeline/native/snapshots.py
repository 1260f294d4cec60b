"""Threads' registers and stacks, taken without stopping them."""

import contextlib
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from whymiss.sampling.events import EventSpec, timer
from whymiss.sampling.samples import REGISTERS, Samples
from whymiss.symbols.snapshot import Snapshot

FREQUENCY = 19  # a prime, so as not to fall in step with the samples
STACK_SIZE = 8192  # frames further out are read later from the process, as they change slowly
MOST_THREADS = 3  # of a process, besides its first


def snapshot_event() -> EventSpec:
    return replace(timer(FREQUENCY, STACK_SIZE), role="other")


def latest_snapshots(samples: Samples) -> dict[int, list[Snapshot]]:
    """By process, from samples of the snapshot event. The first thread's comes first."""
    latest: defaultdict[int, dict[int, int]] = defaultdict(dict)
    assert samples.pid is not None and samples.tid is not None
    for row, (pid, tid) in enumerate(zip(samples.pid.tolist(), samples.tid.tolist(), strict=True)):
        latest[pid][tid] = row

    def snapshot(row: int) -> Snapshot:
        assert samples.registers is not None and samples.stacks is not None
        registers = dict(zip(REGISTERS, samples.registers[row].tolist(), strict=True))
        return Snapshot(registers, samples.stacks[row])

    found = {}
    for pid, rows in latest.items():
        first = [snapshot(rows.pop(pid))] if pid in rows else _blocked(pid)
        found[pid] = first + list(map(snapshot, list(rows.values())[-MOST_THREADS:]))
    return found


def _blocked(pid: int) -> list[Snapshot]:
    """The first thread often waits for the others, and holds the variables that they work on."""
    with contextlib.suppress(OSError, ValueError):  # it says "running" unless it is blocked
        *_, stack_pointer, address = Path(f"/proc/{pid}/syscall").read_text().split()
        return [Snapshot({"rsp": int(stack_pointer, 16), "rip": int(address, 16)})]
    return []
