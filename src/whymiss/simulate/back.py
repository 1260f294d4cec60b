# cython: infer_types=True
"""All that lies behind an express core's front: it takes batches of misses down the levels.

It may run on another host thread than the front, so the two write nothing in common.
"""

from __future__ import annotations

import cython
from cython import cast, pointer, sizeof
from cython.cimports.whymiss.simulate.back import SECOND_MISS, VERDICT, Batch
from cython.cimports.whymiss.simulate.frames import physical
from cython.cimports.whymiss.simulate.front import LINE
from cython.cimports.whymiss.simulate.marks import misses_before, page_misses_before, pay_arrears
from cython.cimports.whymiss.simulate.native import (
    DELAY,
    PREFETCH,
    STREAM,
    Miss,
    Request,
    Totals,
    p_u64,
    prefetch,
    rarely,
    status,
    u64,
)
from cython.cimports.whymiss.simulate.prefetch.unit import PREFETCHED, USEFUL
from cython.cimports.whymiss.simulate.stage import (
    ENTRY,
    FIRST_USE,
    WISH,
    charge,
    forward,
    pass_use,
    set_of,
    write_back,
)
from cython.cimports.whymiss.simulate.threads import copy_over

from whymiss.simulate.frames import Frames
from whymiss.simulate.page_stage import PageStage
from whymiss.simulate.relay import Relay, Server
from whymiss.simulate.stage import Stage
from whymiss.simulate.walker import Walker

LOOK_AHEAD = cython.declare(cython.const[u64], 64)  # misses, which another host core may hold


def relay_for_misses() -> Relay:
    """All cores can share it, since only one runs at a time."""
    return Relay(sizeof(Batch), 1500)


class Back(Server):
    """`stage` and `page_stage` are of the first level."""

    def __init__(self, stage: Stage, page_stage: PageStage, walker: Walker | None) -> None:
        self.stage: Stage = stage
        self.page_stage: PageStage = page_stage
        self.frames: Frames = stage.dram.frames
        self.walker: Walker = cast(Walker, walker)
        self.prefetch_column: u64 = 0 if stage.unit is None else stage.unit.column
        self.latencies: p_u64  # of hits, which the core sets
        self.totals: Totals  # these two, since the last report()
        self.second_misses: u64 = 0
        self.served: u64 = 0  # these two, of the batch in hand
        self.pages_served: u64 = 0

    def copy(self, batch: cython.p_void, place: cython.p_void) -> None:
        source, target = cast(pointer[Batch], batch), cast(pointer[Batch], place)
        copy_over(target, source, cast(u64, source.misses + source.count) - cast(u64, source))
        copy_over(target.page_misses, source.page_misses, source.page_count * sizeof(Miss))
        marks = cython.address(source.marks)
        size = cast(u64, marks.list + 1 + marks.count) - cast(u64, marks)
        copy_over(cython.address(target.marks), marks, size)

    def serve(self, batch: cython.p_void) -> status:
        return self.serve_batch(cast(pointer[Batch], batch))

    def serve_batch(self, batch: pointer[Batch]) -> status:
        self.served = self.pages_served = 0
        marks = cython.address(batch.marks)
        if marks.count > 2 and self.stage.below is not None:
            self.expect(batch)
        for index in range(marks.count):
            mark = marks.list[1 + index]
            self.serve_up_to(batch, misses_before(mark), page_misses_before(mark))
            pay_arrears(marks, mark, cython.address(self.totals))
        return self.serve_up_to(batch, batch.count, batch.page_count)

    def expect(self, batch: pointer[Batch]) -> None:
        """Too few misses may lie between two marks to hide the wait for the host's memory."""
        for index in range(batch.count):
            address = physical(self.frames, batch.misses[index].key)
            prefetch(set_of(cast(Stage, self.stage.below), address))

    def serve_up_to(self, batch: pointer[Batch], count: u64, page_count: u64) -> status:
        costs, totals = batch.costs, cython.address(self.totals)
        miss: pointer[Miss] = batch.misses + self.served
        walked: pointer[Miss] = batch.page_misses + self.pages_served
        if page_count != self.pages_served:
            walked = self.page_stage.charge(walked, batch.page_misses + page_count, costs, totals)
        self.served, self.pages_served = count, page_count
        if rarely(self.walker is not None):  # then there are no marks
            return self.stage.pass_on(self.send_with_walks(batch, walked), costs, totals)
        if miss == batch.misses + count:
            return 0
        output = self.send_misses(miss, batch.misses + count, self.stage.output, costs)
        return self.stage.pass_on(output, costs, totals)

    def send_with_walks(self, batch: pointer[Batch], end: pointer[Miss]) -> pointer[Request]:
        """Each walk goes where its page was missed."""
        miss: pointer[Miss] = batch.misses
        walk: pointer[Miss] = batch.page_misses
        output = self.stage.output
        while walk != end:
            output = self.send_misses(miss, cast(pointer[Miss], walk.written), output, batch.costs)
            miss = cast(pointer[Miss], walk.written)
            for index in range(self.walker.walk(walk.key, walk.kind)):
                output.key = self.walker.entries[index] // LINE * LINE
                output.address = physical(self.frames, output.key)
                output.row, output.kind = walk.row, ENTRY
                output = self.stage.pass_entry(output, batch.costs)
            walk += 1
        return self.send_misses(miss, batch.misses + batch.count, output, batch.costs)

    def send_misses(
        self, miss: pointer[Miss], end: pointer[Miss], output: pointer[Request], costs: p_u64
    ) -> pointer[Request]:
        missed: u64 = 0
        frame_offset: u64 = 0  # from a key to its address
        while miss != end:
            prefetch(miss + LOOK_AHEAD)
            key, kind, row = miss.key, miss.kind, costs + miss.row
            if kind != WISH:  # which is in the page of the request before it
                frame_offset = physical(self.frames, key) - key
            output.key, output.address = key, key + frame_offset
            output.row, output.kind, output.detail = miss.row, kind, 0
            if kind == FIRST_USE:
                row[self.prefetch_column + USEFUL] += 1
                output = pass_use(self.stage, output, row)
            elif rarely(kind == STREAM):
                output = self.send_stream(miss, output)
            else:
                if kind == WISH:
                    row[self.prefetch_column + PREFETCHED] += 1
                    self.stage.bytes_in += LINE
                else:
                    if rarely(miss.detail):
                        self.add_detail(miss, output, costs)
                    missed += kind != PREFETCH
                    charge(self.stage, output, costs, cython.address(self.totals))
                output = forward(self.stage, output)
                if miss.written:
                    output = write_back(self.stage, physical(self.frames, miss.written), output)
            miss += 1
        self.totals.l1_misses += missed
        return output

    def add_detail(self, miss: pointer[Miss], request: pointer[Request], costs: p_u64) -> None:
        self.stage.sample(request, cast(cython.int, miss.detail & VERDICT) - 1, costs)
        if miss.detail & SECOND_MISS:  # the access's one hit was already taken back for its first
            costs[miss.row + DELAY] += self.latencies[miss.kind]
            self.totals.delay += self.latencies[miss.kind]
            self.second_misses += 1

    def send_stream(self, miss: pointer[Miss], output: pointer[Request]) -> pointer[Request]:
        address = output.address
        if miss.written:
            output = write_back(self.stage, address, output)
        output.address, output.kind, output.detail = address, STREAM, miss.detail
        return self.stage.stream(output, output)
