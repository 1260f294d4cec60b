"""All that sampling has found so far."""

import contextlib
import os
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from whymiss.interpose.layout import THINNING
from whymiss.interpose.log import AllocationLog, Entries
from whymiss.pipeline.native.attributor import Attributor
from whymiss.pipeline.native.hoard import Hoard
from whymiss.pipeline.native.registry import Registry
from whymiss.pipeline.native.touches import Touches
from whymiss.pipeline.sampled import sampled_run
from whymiss.pipeline.sampled.charges import HARDWARE
from whymiss.pipeline.sampled.inputs import Attribution, Counts, Numbers, Objects, Setting
from whymiss.pipeline.sampled.spaces import is_file
from whymiss.profile.writer import Run
from whymiss.sampling.counters import Reading
from whymiss.sampling.samples import Batch, Mapping
from whymiss.symbols.snapshot import Snapshot

MOST_WITNESSES = 20_000  # samples that keep their registers, in which a loop may hold its stride
MOST_REHEARSED = 200_000  # samples; with more, the log would go unread for too long
FINEST_READING = 1e-3  # as a share of the run so far


class Harvest:
    def __init__(self, log: AllocationLog, command: Sequence[str], began: float) -> None:
        self.command = command
        self.samples = self.left_out = 0
        self.is_paused = False
        self.why_unlogged = "no library could be preloaded"
        self.on_samples: Callable[[Batch, Touches], None] = lambda batch, touches: None
        self.registry, self.hoard = Registry(log.stacks), Hoard()
        self._log, self._attributor = log, Attributor(self.registry)
        self._witnesses = Hoard(MOST_WITNESSES)
        self._began, self._ended = began, 0.0
        self._readings: list[Reading] = []  # of the counters for the roofline

    @property
    def seconds(self) -> float:
        return (self._ended or time.monotonic()) - self._began

    @property
    def threads(self) -> int:
        return self._attributor.threads

    def end(self) -> None:
        self._ended = time.monotonic()

    def add(
        self, batch: Batch, entries: dict[int, Entries], snapshots: dict[int, list[Snapshot]]
    ) -> None:
        count = int(batch.having("timer", *HARDWARE).sum())
        self.samples += count
        if self.is_paused:
            self.left_out += count
            batch = replace(batch, samples=batch.samples[batch.having("faults")])
        batch = replace(batch, mappings=tuple(map(_from_here, batch.mappings)))
        touches = self._attributor.attribute(batch, entries, snapshots)
        self.on_samples(batch, touches)
        samples = replace(batch.samples, ip=None, address=None, stacks=None)
        self.hoard.add(replace(batch, samples=replace(samples, registers=None)), touches)
        rows = np.flatnonzero(touches.access)
        self._witnesses.add(Batch(samples[rows], batch.events), touches.at(rows))

    def add_reading(self, reading: Reading) -> None:
        """The longer the run, the further apart those that are kept."""
        kept = self._readings
        if kept[1:] and kept[-1].time - kept[-2].time < FINEST_READING * self.seconds * 1e9:
            kept.pop()
        kept.append(reading)

    def rehearse(self, setting: Setting) -> None:
        """Reads the modules, files and debug info that `run` will need, while there is time."""
        if self.hoard.count < MOST_REHEARSED:
            self.run(setting)

    def run(self, setting: Setting) -> Run:
        batch, touches = self.hoard.all()
        # Hardware tells the kind of an access; for a timer, the instruction does.
        is_timed = any(event.role == "timer" for event in batch.events)
        events = tuple(
            replace(each, fields=each.fields | {"address"}) if each.role == "timer" else each
            for each in batch.events
        )
        samples = replace(batch.samples, ip=touches.ip, address=touches.address)
        witnesses, witnessed = self._witnesses.all()
        objects = self.registry.doubts.settle(touches.ip, touches.object, touches.doubt)
        attribution = Attribution(
            self.registry.sites,
            self.registry.names,
            self._objects(),
            objects,
            touches.offset,
            touches.access if is_timed else None,
            touches.size if is_timed else None,
            touches.home,
            witnesses=replace(witnesses.samples, ip=witnessed.ip),
        )
        estimated = objects[(touches.doubt != 0) & ~batch.having("faults")]
        notes = [*setting.notes, *self._notes(batch, estimated)]
        setting = replace(setting, command=self.command, seconds=self.seconds, notes=notes)
        batch = replace(batch, samples=samples, events=events)
        return sampled_run(batch, setting, attribution, self._counts_over_time())

    def _objects(self) -> Objects:
        objects = self.registry.objects
        count = len(objects.origins)
        usage = np.frombuffer(objects.usage.read(16 * count), np.int64)
        starts = np.frombuffer(objects.starts.read(8 * count), np.int64)
        return Objects(list(objects.origins), usage[0::2], usage[1::2], starts)

    def _counts_over_time(self) -> Counts | None:
        """A count is NaN until its event has had a turn on a counter."""
        if not (readings := self._readings):
            return None
        totals: dict[str, Numbers] = {
            name: np.nan_to_num([each.total(name) for each in readings])
            for name in ("flops", "instructions", "lines")
            if name in readings[-1].counts and np.isfinite(readings[-1].total(name))
        }
        return Counts(np.array([each.time for each in readings], np.uint64), totals)

    def _notes(self, batch: Batch, estimated: Numbers) -> list[str]:
        notes = [
            f"Of {event.name}, one sample in {thinning} was kept, and stands for the rest."
            for event, thinning in zip(batch.events, self.hoard.thinning.tolist(), strict=True)
            if thinning > 1
        ]
        if self.left_out:
            notes.append(f"{self.left_out:,} samples were left out while measuring was paused.")
        if self._log.is_thinned:
            notes.append(self._what_is_estimated(estimated))
        if self._log.lost:
            notes.append(
                f"{self._log.lost:,} allocations and frees came too fast to be logged, so some "
                "samples may have no variable or the wrong one."
            )
        if self._attributor.has_discovered:
            notes.append(
                f"Allocations were not seen, because {self.why_unlogged}. So only the heap blocks "
                "that globals and frames lead to have names."
            )
        return notes

    def _what_is_estimated(self, objects: Numbers) -> str:
        origins, most = self.registry.objects.origins, Counter(objects.tolist()).most_common(3)
        listed = ", ".join(dict.fromkeys(self.registry.name_of(origins[n]) for n, _ in most))
        return (
            f"Small blocks were allocated in floods, of which one in {THINNING} was logged. "
            "The others are known by their neighbours and by the instructions that use them, so "
            "their variables' times and sizes are estimates"
            f"{f' (above all {listed})' * bool(listed)}."
        )


def _from_here(mapping: Mapping) -> Mapping:
    """In a container, the same path leads to another file."""
    if is_file(mapping):
        with contextlib.suppress(OSError):  # the process or the file has gone
            theirs = os.stat(path := f"/proc/{mapping.pid}/root{mapping.path}")
            ours = os.path.exists(mapping.path) and os.stat(mapping.path)
            if not ours or not os.path.samestat(ours, theirs):
                return replace(mapping, path=path)
    return mapping
