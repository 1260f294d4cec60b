"""All that sampling has found so far."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from whymiss.interpose.log import AllocationLog, Entries
from whymiss.pipeline.native.attributor import Attributor
from whymiss.pipeline.native.hoard import Hoard
from whymiss.pipeline.native.process import Registry, Touches
from whymiss.pipeline.sampled import sampled_run
from whymiss.pipeline.sampled.inputs import Attribution, Counts, Objects, Setting
from whymiss.profile.writer import Run
from whymiss.sampling.counters import Reading
from whymiss.sampling.samples import Batch
from whymiss.symbols.snapshot import Snapshot


class Harvest:
    def __init__(self, log: AllocationLog, command: Sequence[str], began: float) -> None:
        self.command = command
        self.samples = self.left_out = 0
        self.is_paused = False
        self.on_samples: Callable[[Batch, Touches], None] = lambda batch, touches: None
        self.registry, self.hoard = Registry(stacks=log.stacks), Hoard()
        self._log, self._attributor = log, Attributor(self.registry)
        self._began, self._ended = began, 0.0
        self.readings: list[Reading] = []  # of the counters for the roofline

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
        count = int((~batch.having("faults")).sum())
        self.samples += count
        if self.is_paused:
            self.left_out += count
            batch = replace(batch, samples=batch.samples[batch.having("faults")])
        touches = self._attributor.attribute(batch, entries, snapshots)
        self.on_samples(batch, touches)
        samples = replace(batch.samples, ip=None, address=None, registers=None, stacks=None)
        self.hoard.add(replace(batch, samples=samples), touches)

    def run(self, setting: Setting) -> Run:
        batch, touches = self.hoard.all()
        # Hardware tells the kind of an access; for a timer, the instruction does.
        is_timed = any(event.role == "timer" for event in batch.events)
        events = tuple(
            replace(each, fields=each.fields | {"address"}) if each.role == "timer" else each
            for each in batch.events
        )
        samples = replace(batch.samples, ip=touches.ip, address=touches.address)
        attribution = Attribution(
            self.registry.sites,
            self.registry.names,
            self._objects(),
            touches.object,
            touches.offset,
            touches.access if is_timed else None,
            touches.size if is_timed else None,
            touches.home,
        )
        notes = [*setting.notes, *self._notes()]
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
        if not (readings := self.readings):
            return None
        totals = {n: np.array([each.total(n) for each in readings]) for n in readings[0].counts}
        return Counts(np.array([each.time for each in readings], np.uint64), totals)

    def _notes(self) -> list[str]:
        notes = []
        if self.hoard.thinning > 1:
            notes.append(f"One sample in {self.hoard.thinning} was kept, and stands for the rest.")
        if self.left_out:
            notes.append(f"{self.left_out:,} samples were left out while measuring was paused.")
        if self._log.lost:
            notes.append(
                f"{self._log.lost:,} allocations and frees came too fast to be logged, so some "
                "samples may have no variable or the wrong one."
            )
        if self._attributor.has_discovered:
            notes.append(
                "Allocations were not seen, so only the heap blocks that globals and frames lead "
                "to have names; `whymiss sample -- COMMAND` sees all that go through a shared "
                "library's malloc."
            )
        return notes
