"""Reads a trace of the memory bus as requests for a machine's controller."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from whymiss.machine import Machine
from whymiss.simulate.bus.requests import REQUEST, Cause
from whymiss.trace.bus import parsers
from whymiss.trace.bus.coordinates import addresses_at
from whymiss.trace.bus.owners import Owners
from whymiss.trace.foreign import formats
from whymiss.trace.foreign.source import Source

BATCH = 1 << 16  # requests

_PARSERS: dict[formats.Format, type[parsers.RequestParser]] = {
    formats.DRAMSIM3: parsers.Dramsim3,
    formats.RAMULATOR: parsers.Ramulator,
    formats.RAMULATOR_2: parsers.Ramulator2,
    formats.RAMULATOR_CPU: parsers.RamulatorCpu,
    formats.HMTT: parsers.Hmtt,
}


class Batch(NamedTuple):
    requests: NDArray[Any]  # REQUEST, but with the trace's own times and addresses
    has_coordinates: NDArray[np.bool_]  # in place of an address
    counts_instructions: bool  # in place of cycles

    def on(self, machine: Machine) -> NDArray[Any]:
        requests = self.requests.copy()
        if self.has_coordinates.any():
            coordinates = requests["physical"][self.has_coordinates]
            requests["physical"][self.has_coordinates] = addresses_at(coordinates, machine)
        if self.counts_instructions:
            per_second = machine.core.issue_width * machine.hertz
            requests["time"] = requests["time"] * (machine.dram_or_default.hertz / per_second)
        return requests


class BusTrace:
    """`notes` and `owners` are complete once all batches have been read."""

    def __init__(self, source: Source, page_table: Path | None = None) -> None:
        self._source, self._parser = source, _PARSERS[source.format]()
        self.path, self.format = str(source.path), source.format.name
        self.has_times = source.format not in (formats.RAMULATOR, formats.RAMULATOR_2)
        self.owners = Owners(page_table, source.path) if page_table else None

    def batches(self) -> Iterator[Batch]:
        source, room = self._source, np.empty(BATCH, parsers.PARSED)
        while count := source.read(self._parser, room.ctypes.data, BATCH, room.itemsize):
            parsed, requests = room[:count], np.zeros(count, REQUEST)
            requests["time"], requests["physical"] = parsed["time"], parsed["address"]
            is_write = parsed["flags"] & parsers.WRITE
            requests["cause"] = np.where(is_write, Cause.WRITE_BACK, Cause.DEMAND)
            kept = self.owners.fill_in(requests) if self.owners else slice(None)
            has_coordinates = parsed["flags"][kept] & parsers.COORDINATES != 0
            yield Batch(requests[kept], has_coordinates, source.format == formats.RAMULATOR_CPU)

    @property
    def notes(self) -> list[str]:
        notes = list(self._source.notes(self._parser))
        if count := self._parser.backward:
            notes.append(
                "A request with an earlier cycle than the one before it arrives with that one; "
                f"the trace has {count:,}."
            )
        if self.owners:
            notes += self.owners.notes()
        elif self._source.format == formats.HMTT:
            notes.append("--page-table FILE.kt would give the processes and virtual addresses.")
        return notes
