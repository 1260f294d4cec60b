"""Follows first touches through the gaps, by the page faults that they cause."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cache
from typing import Any

from whymiss.capture.layout import ARENA, BACKLOG_OFFSET, BARE_CODE_OFFSET, PRIVATE_END
from whymiss.capture.process import Process
from whymiss.errors import WhymissError
from whymiss.kernel.files import read_minor_faults
from whymiss.pipeline.feed import Feed
from whymiss.sampling import Sampler, Samples, page_faults
from whymiss.sampling.targets import threads_of
from whymiss.simulate.touches import touch

FIELDS = "ip", "address", "page_size", "stacks"
FEW_FAULTS = 32  # the runtime has some of its own


class Touches:
    """Where the kernel refuses to report faults, a program that has many is simulated instead."""

    def __init__(self, matter: bool) -> None:
        """They do not on a machine of one node, whose profiles have no pages."""
        self.matter = matter
        self._sampler: Sampler | None = None
        self._refusal: WhymissError | None = None
        self._waiting: defaultdict[int, list[Samples]] = defaultdict(list)  # by process id
        self._faults: dict[int, int] = {}  # likewise, when last counted
        self._missed = 0

    def watch(self, pids: Collection[int]) -> None:
        """Their descendants will be watched too."""
        if self._sampler or self._refusal or not self.matter:
            return
        event = page_faults()
        event = replace(event, fields=event.fields | {"stacks"}, stack_size=8)
        try:
            sampler = Sampler([event], pids=filter(threads_of, pids), fields=FIELDS)
            sampler.start()
            self._sampler = sampler
        except WhymissError as error:
            self._refusal = error

    def close(self) -> None:
        if self._sampler:
            self._sampler.stop()

    def count(self, pids: Collection[int], in_gap: bool) -> bool:
        """Says whether there have been faults that need simulating, since the last call."""
        if not self._refusal:
            return False
        before, self._faults = self._faults, {pid: read_minor_faults(pid) for pid in pids}
        faults = sum(max(now - before.get(pid, now), 0) for pid, now in self._faults.items())
        self._missed += faults * in_gap
        return faults > FEW_FAULTS

    def place(self, process: Process, feed: Feed[Any]) -> None:
        """All that the process has allocated and mapped so far must have been consumed."""
        if not self._sampler:
            return
        self._collect(self._sampler.drain().samples)
        infos = {lane.ring.channel.thread_id: lane.info for lane in feed.roster.lanes.values()}
        memory, space = feed.mappings.memory, feed.mappings.space
        site_at = cache(process.arena.translator.touching_site)
        for samples in self._waiting.pop(process.pid, ()):
            columns = samples.columns()
            sizes = columns.get("page_size", 0 * columns["ip"])  # from Linux 5.11 on
            rows = (columns[name].tolist() for name in ("tid", "ip", "address", "stacks"))
            for tid, ip, address, stack, size in zip(*rows, sizes.tolist(), strict=True):
                if info := infos.get(tid):
                    site = site_at(ip, int.from_bytes(stack, "little"))
                    touch(memory, space, address, size, info.node, info.thread, site)

    def forget(self, pid: int) -> None:
        """Its program has ended."""
        if self._sampler:
            self._collect(self._sampler.drain().samples)
            self._waiting.pop(pid, None)

    def _collect(self, samples: Samples) -> None:
        """The simulator sees for itself what recording code touches."""
        if not len(samples):
            return
        ip, address, pid = (samples.columns()[name] for name in ("ip", "address", "pid"))
        is_bare = (ip >= ARENA + BARE_CODE_OFFSET) & (ip < ARENA + BACKLOG_OFFSET)
        is_wanted = is_bare & ((address < ARENA) | (address >= PRIVATE_END))
        for each in set(pid[is_wanted].tolist()):
            self._waiting[each].append(samples[is_wanted & (pid == each)])

    def notes(self) -> Iterator[str]:
        missed = self._sampler.lost if self._sampler else self._missed
        if missed > FEW_FAULTS:
            cause = self._refusal or "The kernel had no room for their page faults."
            yield (
                f"Up to {missed:,} pages were first touched between bursts, and are placed by "
                f"their first simulated access instead. {cause}"
            )
        elif self._refusal:
            yield f"All first touches were simulated, which can be slow. {self._refusal}"
