"""Pages from the hardware's samples of loads, or from the instructions that a timer interrupts."""

import contextlib
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from whymiss.errors import WhymissError
from whymiss.kernel.files import read_mappings
from whymiss.pipeline.native.decoding import Clue, Decoder
from whymiss.placement.observations import Array
from whymiss.placement.sources import MEMORY_BOUND, MOST_SIGHTINGS, SIGHTING, Source
from whymiss.sampling import sources
from whymiss.sampling.sampler import Sampler
from whymiss.sampling.samples import Samples
from whymiss.symbols.elf import Elf, load_elf

ALL_CPUS, FEWEST, MOST = 8000, 100, 500  # samples a second: in all, and the bounds for each CPU
SLOWEST_HIT = 80  # cycles; a load that takes longer is taken to have gone to memory
STALLS_TO_JUDGE_BY = 500


class Sampled(Source):
    def __init__(self, source: sources.Source, pids: Sequence[int], on_exec: bool) -> None:
        self.name = source.name
        self._sampler = Sampler(
            source,
            pids=pids,
            on_exec=on_exec,
            frequency=min(max(ALL_CPUS // (os.cpu_count() or 1), FEWEST), MOST),
            interval=1,
        )
        self._sampler.start()

    def close(self) -> None:
        self._sampler.stop()

    def take(self) -> Array:
        batch = self._sampler.drain()
        self._forget({each.pid for each in batch.mappings if each.executable})
        self._forget({each.pid for each in batch.tasks if each.pid == each.tid})
        samples = batch.samples[:: len(batch.samples) // MOST_SIGHTINGS + 1]
        assert samples.tid is not None
        sightings = np.zeros(len(samples), SIGHTING)
        sightings["process"], sightings["thread"] = samples.pid, samples.tid
        _, threads, counts = np.unique(samples.tid, return_inverse=True, return_counts=True)
        sightings["share"] = 1 / counts[threads]
        self._locate(samples, sightings)
        return sightings.compress(sightings["address"] != 0)

    def _forget(self, pids: set[int]) -> None:
        """Their code has changed."""

    def _locate(self, samples: Samples, sightings: Array) -> None:
        """Fills in the addresses of those that waited for memory."""
        assert samples.address is not None and samples.latency is not None
        sightings["latency"] = samples.latency
        sightings["address"] = np.where(samples.latency > SLOWEST_HIT, samples.address, 0)
        threads = np.unique(sightings["thread"], return_inverse=True)[1]
        waiting = np.bincount(threads, samples.latency).clip(1)[threads]
        sightings["share"] = MEMORY_BOUND * samples.latency / waiting


class Timed(Sampled):
    def __init__(
        self, pids: Sequence[int], on_exec: bool, on_blindness: Callable[[], None]
    ) -> None:
        timer = sources.timer_source()
        events = tuple(event for event in timer if event.role == "timer")
        super().__init__(replace(timer, name="timer", events=events), pids, on_exec)
        self._decoders: dict[int, Decoder] = {}
        self._on_blindness = on_blindness
        self._stalls = self._located = 0

    def _forget(self, pids: set[int]) -> None:
        self._decoders = {pid: each for pid, each in self._decoders.items() if pid not in pids}

    def _locate(self, samples: Samples, sightings: Array) -> None:
        assert samples.ip is not None and samples.registers is not None
        for pid in np.unique(sightings["process"]).tolist():
            if pid not in self._decoders:
                self._decoders[pid] = Decoder(partial(_code_at, _code_of(pid)))
            rows = np.flatnonzero(sightings["process"] == pid)
            decoded = self._decoders[pid].decode(samples.ip[rows], samples.registers[rows])
            sightings["address"][rows] = np.where(decoded.clue == Clue.ADDRESS, decoded.value, 0)
            self._stalls += int(np.count_nonzero(decoded.access))
        self._located += int(np.count_nonzero(sightings["address"]))
        if self._stalls >= STALLS_TO_JUDGE_BY:
            if 2 * self._located < self._stalls:
                self._on_blindness()
                self._on_blindness = lambda: None
            self._stalls = self._located = 0


Code = list[tuple[range, str, int]]  # each mapping of code, its file, and the offset in that


def _code_of(pid: int) -> Code:
    mappings = [m for m in read_mappings(pid) if m.is_executable and m.path.startswith("/")]
    return [(range(m.start, m.end), m.path, m.offset) for m in mappings]


def _code_at(code: Code, address: int) -> tuple[Elf, int] | None:
    for span, path, offset in code:
        if address in span:
            with contextlib.suppress(WhymissError):
                return (elf := load_elf(path)), elf.bias(span.start, offset)
    return None
