"""Feeds the records of one process to the simulator, merging its threads by their stamps."""

import heapq
import itertools
import math
import os
from functools import partial

from whymiss.capture.process import Process
from whymiss.capture.ring import Ring
from whymiss.capture.session import Adopter
from whymiss.events.records import KIND_BITS, Control, Kind, tag
from whymiss.pipeline.job import Job, Running
from whymiss.pipeline.mappings import Mappings

SLICE = 32 * 1024  # records between two looks at the mailboxes
ORDER_TAG = tag(Kind.CONTROL, Control.ORDER)
KIND_MASK = (1 << KIND_BITS) - 1


class Feed:
    def __init__(
        self, job: Job, mappings: Mappings, number: int, forked: Running | None, process: Process
    ) -> None:
        """`forked` is the thread that goes on from a fork, with its parent's calls."""
        job.register(number, process)
        self._job = job
        self._mappings = mappings
        self._number = number
        self._forked = forked
        self._process = process
        self._threads: dict[Ring, Running] = {}
        self._thread_numbers = itertools.count(1 if forked else 0)
        process.header.wants_pauses = mappings.wants_pauses

    def advance(self) -> bool:
        return self._consume(SLICE)

    def pause(self, registers: dict[str, int]) -> None:
        self._consume(math.inf)
        mappings, origins = self._mappings, self._job.simulator.origins
        pid = self._process.pid
        mappings.names.observe(pid, mappings.modules, registers, mappings.space, origins)

    def fork(self, ring: Ring) -> Adopter:
        self._consume(math.inf)
        mappings, number = self._mappings.fork(), self._job.next_number()
        child = self._job.start_thread(mappings.space, number, 0)
        child.thread.inherit(self._threads[ring].thread)
        return partial(Feed, self._job, mappings, number, child)

    def close(self) -> None:
        self._consume(math.inf)
        for running in self._threads.values():
            self._job.end_thread(running)
        self._mappings.space.close()

    def _consume(self, budget: float) -> bool:
        """Takes chunks in the order of their stamps, up to the latest stamp at the start.

        A later chunk might depend on one that was published just after its ring was looked at.
        """
        horizon = self._process.header.stamp
        waiting = [
            (_next_stamp(ring), slot, ring)
            for slot, ring in enumerate(self._process.rings)
            if ring.available()
        ]
        heapq.heapify(waiting)
        consumed = 0
        while waiting and waiting[0][0] <= horizon and consumed < budget:
            _, slot, ring = heapq.heappop(waiting)
            consumed += self._step(ring)
            if ring.available():
                heapq.heappush(waiting, (_next_stamp(ring), slot, ring))
        return consumed > 0

    def _step(self, ring: Ring) -> int:
        _, first_tag = ring.peek()
        if first_tag & KIND_MASK == Kind.CONTROL:
            self._control(ring, first_tag >> KIND_BITS, ring.take())
            return 1
        count = self._threads[ring].thread.run(ring.address, min(ring.available(), SLICE))
        ring.consume(count)
        return count

    def _control(self, ring: Ring, control: int, value: int) -> None:
        mappings = self._mappings
        match control:
            case Control.START:
                self._start_thread(ring, value, ring.take())
            case Control.END:
                self._job.end_thread(self._threads.pop(ring))
            case Control.MAP:
                size, protection, offset = ring.take(), ring.take(), ring.take()
                calls = self._threads[ring].thread.calls()
                mappings.map(value, size, protection, offset, _take_path(ring), calls)
                self._process.header.wants_pauses = mappings.wants_pauses
            case Control.MAP_HEAP:
                mappings.map_heap(value, ring.take())
            case Control.UNMAP:
                mappings.unmap(value, ring.take())
            case Control.REMAP:
                mappings.remap(value, ring.take(), ring.take(), ring.take())
            case Control.BREAK:
                mappings.set_break(value)

    def _start_thread(self, ring: Ring, stack_pointer: int, thread_pointer: int) -> None:
        space = self._mappings.space
        running = self._forked or self._job.start_thread(
            space, self._number, next(self._thread_numbers)
        )
        self._threads[ring], self._forked = running, None
        if bounds := self._mappings.add_thread(stack_pointer, thread_pointer):
            running.thread.set_stack(*bounds)


def _next_stamp(ring: Ring) -> int:
    """0 in the middle of a chunk, and in a process that has had only one thread."""
    value, first_tag = ring.peek()
    return value if first_tag == ORDER_TAG else 0


def _take_path(ring: Ring) -> str:
    words = [ring.take().to_bytes(8, "little") for _ in range(ring.take())]
    return os.fsdecode(b"".join(words).rstrip(b"\0"))
