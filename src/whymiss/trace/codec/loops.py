# cython: infer_types=True
"""Gives each strided loop one spelling: two iterations, then a REPEAT for the rest.

The runtime writes out a loop's first iterations, and does so again wherever a chunk of its ring
ends. So even a regular program's records are not periodic until the pieces are joined.
"""

from __future__ import annotations

import cython
from cython import cast, pointer, sizeof
from cython.cimports.libc.string import memcpy, memmove
from cython.cimports.whymiss.simulate.native import (
    KINDS,
    MAX_REPEATED,
    PREFETCH,
    REPEAT,
    Record,
    i64,
    status,
    u64,
)
from cython.cimports.whymiss.trace.codec.native import MAX_REPEAT, Progression, kind_in_four

from whymiss.simulate.containers import Buffer
from whymiss.trace.codec.prediction import Packer

LOOK_BACK = cython.declare(cython.const[i64], 96)  # records; the runtime writes out fewer
WINDOW = cython.declare(cython.const[i64], 512)  # records
LONGEST = cython.declare(cython.const[u64], 1 << 40)  # far above any REPEAT that is fed


class Loops:
    """Records are read where they lie, but the last few wait in a window for a REPEAT to follow.

    A loop stays open while records continue it. Its accesses have positions, counted from the
    REPEAT that opened it, so those that were written out before have negative ones.
    """

    def __init__(self, packer: Packer) -> None:
        self.packer: Packer = packer
        records = 2 * MAX_REPEATED + 1 + WINDOW
        self.memory: Buffer = Buffer(MAX_REPEATED * sizeof(Progression) + records * sizeof(Record))
        self.body: pointer[Progression] = cast(pointer[Progression], self.memory.data)
        self.spelling: pointer[Record] = cast(pointer[Record], self.body + MAX_REPEATED)
        self.window: pointer[Record] = self.spelling + 2 * MAX_REPEATED + 1
        self.start: pointer[Record] = self.window  # of the records at hand
        self.unwritten: pointer[Record] = self.window
        self.end: pointer[Record] = self.window

        self.width: i64 = 0  # accesses in an iteration of the open loop; 0 if there is none
        self.first: i64 = 0
        self.length: i64 = 0
        self.absorbed: i64 = 0  # records since the last REPEAT
        self.trip: i64 = 0  # with `index`, the position of the next access
        self.index: i64 = 0

    @property
    def held(self) -> int:
        """About how many records a flush would write."""
        return self.end - self.unwritten + 2 * self.width

    def feed(self, address: u64, count: u64) -> None:
        source = cast(pointer[Record], address)
        copied: u64 = min(count, cast(u64, LOOK_BACK))
        with cython.nogil:
            if self.end + copied > self.window + WINDOW:
                self.keep_last()
            memcpy(self.end, source, copied * sizeof(Record))
            self.end += copied
            self.scan(self.end - copied)
            if count > copied:  # the rest looks back no further than the source's start
                self.write_until(self.end - copied)
                self.move_to(source)
                self.end = source + count
                try:
                    self.scan(source + copied)
                finally:
                    self.keep_last()

    def flush(self) -> None:
        self.close()
        self.write_until(self.end)

    def keep_last(self) -> status:
        """Leaves just the last few records, in the window."""
        self.write_until(self.end - LOOK_BACK)
        memmove(self.window, self.end - LOOK_BACK, LOOK_BACK * sizeof(Record))
        self.move_to(self.window)
        return 0

    def move_to(self, start: pointer[Record]) -> None:
        """Goes on from another copy of the last few records."""
        end = start + LOOK_BACK
        self.start, self.unwritten, self.end = start, end - (self.end - self.unwritten), end

    def scan(self, record: pointer[Record]) -> status:
        end = self.end
        while record != end:
            if self.width:
                record = self.unwritten = self.absorb(record)
                if record == end:
                    break
                self.close()
            while record + 4 <= end and not kind_in_four(record, REPEAT, KINDS - 1):
                record += 4
            while record != end and record.tag % KINDS != REPEAT:
                record += 1
            if record != end:
                self.open(record)
                record = self.unwritten = record + 1
        return 0

    def write_until(self, end: pointer[Record]) -> status:
        if self.unwritten < end:
            self.packer.pack(self.unwritten, end - self.unwritten)
            self.unwritten = end
        return 0

    def open(self, repeat: pointer[Record]) -> status:
        width: i64 = repeat.tag // KINDS
        if not 0 < width <= MAX_REPEATED or repeat - self.start < 2 * width:
            raise ValueError("a record repeats too many accesses, or none")
        if repeat.value > LONGEST:
            raise ValueError("a record repeats accesses without end")
        index: i64
        for index in range(width):
            access, latest = self.body + index, repeat - width + index
            if latest.tag % KINDS > PREFETCH or latest.tag != latest[-width].tag:
                raise ValueError("a record repeats what is not a loop of accesses")
            access.stride = latest.value - latest[-width].value
            access.start, access.tag = latest.value + access.stride, latest.tag

        # Takes back the iterations that were written out. Their sites never follow a prefix.
        record = repeat - 2 * width
        earliest = self.unwritten if repeat - self.unwritten < LOOK_BACK else repeat - LOOK_BACK
        while record > earliest and leads_up(record - 1, width):
            record -= 1
        if record < earliest:
            record = earliest
        self.write_until(record)
        self.width, self.first, self.absorbed = width, record - repeat, 0
        self.length = repeat.value - self.first
        self.seek(repeat.value)
        return 0

    def absorb(self, record: pointer[Record]) -> pointer[Record]:
        """Returns the first record that does not continue the open loop."""
        while record != self.end:
            if record.tag == self.body[self.index].tag and record.value == self.address():
                self.length += 1
                self.absorbed += 1
                self.step()
            elif (
                record.tag == self.width * KINDS + REPEAT
                and self.absorbed >= 2 * self.width
                and record.value <= LONGEST
            ):
                self.length += record.value
                self.absorbed = 0
                self.seek(self.first + self.length)
            else:
                break
            record += 1
        return record

    def close(self) -> status:
        while self.length:
            count: i64 = min(self.length, 2 * self.width)
            repeated: i64 = min(self.length - count, cast(i64, MAX_REPEAT))
            self.seek(self.first)
            record = self.spelling
            for _ in range(count):
                record.value, record.tag = self.address(), self.body[self.index].tag
                record += 1
                self.step()
            record.value, record.tag = repeated, self.width * KINDS + REPEAT
            self.packer.pack(self.spelling, count + (repeated > 0))
            self.first += count + repeated
            self.length -= count + repeated
        self.width = 0
        return 0

    def address(self) -> u64:
        access = self.body + self.index
        return access.start + self.trip * access.stride

    def step(self) -> None:
        self.index += 1
        if self.index == self.width:
            self.trip, self.index = self.trip + 1, 0

    def seek(self, position: i64) -> None:
        position += LOOK_BACK * self.width  # C rounds negative quotients up
        self.trip, self.index = position // self.width - LOOK_BACK, position % self.width


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def leads_up(record: pointer[Record], width: i64) -> cython.bint:
    """Whether it is the access one stride before those of the next two iterations."""
    second, third = record + width, record + 2 * width
    return record.tag == second.tag and second.value - record.value == third.value - second.value
