"""Acts on the CONTROL records of one process, live or recorded."""

import itertools
import os
from collections.abc import Callable
from typing import Generic, NamedTuple

from whymiss.events.journal import Birth
from whymiss.events.records import Control, Sync
from whymiss.events.tape import Tape
from whymiss.pipeline.job import Job
from whymiss.pipeline.lane import AnyTape, Lane
from whymiss.pipeline.mappings import Mappings
from whymiss.pipeline.outcome import PhaseInfo, ThreadInfo, Waits
from whymiss.pipeline.roster import Roster
from whymiss.pipeline.waits import WaitBook
from whymiss.simulate import Thread


class Forked(NamedTuple):
    """A copy of the parent's memory, and the thread that goes on there with its parent's calls."""

    mappings: Mappings
    thread: Thread
    info: ThreadInfo
    affinity: int


class Feed(Generic[AnyTape]):
    def __init__(
        self, job: Job, birth: Birth, forked: Forked | None, roster: Roster[AnyTape]
    ) -> None:
        self.mappings = mappings = forked.mappings if forked else job.load(birth)
        self.on_module: Callable[[str], None] = lambda path: None  # when one is loaded
        self._wishes = job.register(birth)
        self._job = job
        self._number = birth.process
        self._forked = forked
        self._thread_numbers = itertools.count(1 if forked else 0)
        self._roster = roster
        self._book = WaitBook(self._number, roster, mappings, job.sites)
        roster.on_start, roster.on_control = self._start_thread, self._control
        roster.steerings = job.steerings
        job.feeds.add(self)

    @property
    def number(self) -> int:
        return self._number

    @property
    def roster(self) -> Roster[AnyTape]:
        return self._roster

    def fork(self, parent: Lane[AnyTape], child: int) -> Forked:
        mappings = self.mappings.fork(child, parent.info.thread)
        thread, info = self._job.start_thread(mappings.space, child, 0, parent.affinity)
        thread.inherit(parent.thread)
        return Forked(mappings, thread, info, parent.affinity)

    def waits_and_phases(self) -> tuple[list[Waits], list[PhaseInfo]]:
        """So far. The same objects go on growing."""
        return self._book.results()

    def close(self) -> None:
        self._roster.finish()
        self.hand_over()

    def hand_over(self) -> None:
        """Gives the job what has been consumed so far, and ends the process's threads."""
        self._job.feeds.remove(self)
        waits, phases = self.waits_and_phases()
        self._job.waits += waits
        self._job.phases += phases
        self._job.stalls += self._roster.stalls
        for lane in self._roster.lanes.values():
            self._job.end_thread(lane.thread, lane.info)
        self.mappings.close()

    def _start_thread(self, ring: AnyTape) -> None:
        stack_pointer, thread_pointer, creator = ring.take(), ring.take(), ring.take()
        mappings, lanes = self.mappings, self._roster.lanes
        parent = lanes.get(creator - 1)
        if self._forked:
            (_, thread, info, affinity), self._forked = self._forked, None
        else:
            affinity, number = (parent or self._wishes).affinity, next(self._thread_numbers)
            thread, info = self._job.start_thread(mappings.space, self._number, number, affinity)
            if not parent and self._wishes.policy:
                mappings.memory.set_policy(mappings.space, number, *self._wishes.policy)
        if parent:
            mappings.memory.inherit_policy(mappings.space, parent.info.thread, info.thread)
        if bounds := mappings.add_thread(stack_pointer, thread_pointer):
            thread.set_stack(*bounds)
        self._roster.add(Lane(thread, ring, info, affinity))

    def _control(self, lane: Lane[AnyTape]) -> None:
        ring = lane.ring
        control, value = ring.control(), ring.take()
        match control:
            case Control.SYNC:
                self._book.begin(lane, value, Sync(ring.take()), ring.take(), ring.take())
            case Control.SYNC_END:
                self._book.end(lane, value, ring.take())
            case Control.WORK:
                lane.info.computed += value
            case Control.RESUME:
                pass
            case Control.WAIT:
                self._roster.may_block(lane)
            case Control.UNMEASURED:
                self._book.lose_sight(lane)
            case Control.PHASE:
                self._book.label_phase(_take_label(ring))
            case Control.END:
                self._book.forget(lane)
                self._job.end_thread(lane.thread, lane.info)
                self._roster.remove(lane)
            case Control.AFFINITY:
                mask = _take_mask(ring)
                if target := self._roster.lanes.get(value):
                    target.affinity = mask
                    if not target.info.thread:
                        self._wishes.affinity = mask
                    self._job.rebind(target.thread, target.info, mask)
            case _:
                self._change_memory(lane, control, value)

    def _change_memory(self, lane: Lane[AnyTape], control: int | None, start: int) -> None:
        ring, mappings = lane.ring, self.mappings
        memory, space = mappings.memory, mappings.space
        thread, node = lane.info.thread, lane.info.node
        match control:
            case Control.MAP:
                size, protection, offset = ring.take(), ring.take(), ring.take()
                path = os.fsdecode(ring.take_bytes().rstrip(b"\0"))
                if module := mappings.map(
                    start, size, protection, offset, path, lane.thread.calls()
                ):
                    self.on_module(module)
            case Control.NAME:
                mappings.name(start, ring.take(), _take_label(ring))
            case Control.THREAD_POINTER:
                mappings.place_thread_locals(start)
            case Control.MAP_HEAP:
                mappings.map_heap(start, ring.take())
            case Control.UNMAP:
                mappings.unmap(start, ring.take())
            case Control.REMAP:
                mappings.remap(start, ring.take(), ring.take(), ring.take())
            case Control.BREAK:
                mappings.set_break(start)
            case Control.ADVISE_HUGE:
                memory.advise_huge(space, start, ring.take(), bool(ring.take()))
            case Control.BIND:
                size, move, mode = ring.take(), ring.take(), ring.take()
                memory.bind(space, start, size, mode, _take_mask(ring), bool(move), thread, node)
            case Control.POLICY:
                self._wishes.policy = ring.take(), _take_mask(ring)
                memory.set_policy(space, thread, *self._wishes.policy)
            case Control.DISCARD:
                memory.discard(space, start, ring.take())


def _take_label(ring: Tape) -> str:
    text = ring.take_bytes().rstrip(b"\0").decode(errors="replace")
    return "".join(each if each.isprintable() else " " for each in text).strip()


def _take_mask(ring: Tape) -> int:
    return int.from_bytes(ring.take_bytes(), "little")
