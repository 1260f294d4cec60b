# cython: infer_types=True
"""Runs a strided loop from its summary.

While each of its streams stays in one block, the accesses are counted all at once. The skipper
simulates most loops of short strides. In the rest, once a whole iteration has hit, those after it
change nothing until a stream reaches another line.
"""

from __future__ import annotations

import cython
from cython import cast, pointer, sizeof
from cython.cimports.whymiss.simulate.coherence import is_trapped, mode_of, try_fetch
from cython.cimports.whymiss.simulate.front import LINE, hit, is_bound
from cython.cimports.whymiss.simulate.native import (
    ADDRESS_LIMIT,
    ANY_PAGES,
    KINDS,
    MAX_REPEATED,
    ONE_STORE,
    SEVERAL_CORES,
    SMALL_PAGES,
    TICK,
    Front,
    Record,
    Stream,
    i64,
    rarely,
    status,
    u64,
)
from cython.cimports.whymiss.simulate.skipper import SCALE

from whymiss.simulate.coherence import Agent
from whymiss.simulate.containers import Buffer
from whymiss.simulate.core import Core
from whymiss.simulate.ledger import Ledger
from whymiss.simulate.skipper import Skipper

EXPANSION = cython.declare(cython.const[u64], 128)  # records
FEWEST_TRIPS = cython.declare(cython.const[u64], 4)
MOST_PATIENCE = cython.declare(cython.const[u64], 64)


class Repeat:
    def __init__(self, ledger: Ledger, agent: Agent) -> None:
        self.ledger: Ledger = ledger
        self.agent: Agent = agent
        self.core: Core
        self.memory: Buffer = Buffer(MAX_REPEATED * sizeof(Stream) + EXPANSION * sizeof(Record))
        self.streams: pointer[Stream] = cast(pointer[Stream], self.memory.data)
        self.end: pointer[Stream] = self.streams
        self.expansion: pointer[Record] = cast(pointer[Record], self.streams + MAX_REPEATED)
        self.remaining: u64 = 0  # accesses
        self.has_caches: cython.bint = True
        self.skipper: Skipper = Skipper(agent)
        self.skipper.streams = self.streams

    def begin(self, record: pointer[Record]) -> status:
        count: u64 = record.tag // KINDS
        if not 0 < count <= MAX_REPEATED:
            raise ValueError("a record repeats too many accesses, or none")
        self.end, self.remaining = self.streams + count, record.value
        earlier = cython.address(record[-2 * cast(i64, count)])
        for index in range(count):
            stream, latest = self.streams + index, earlier + count + index
            stream.stride = latest.value - earlier[index].value
            stream.address, stream.tag = latest.value + stream.stride, latest.tag
        return 0

    def expand(self, most: u64) -> pointer[Record]:
        """Spells out some iterations as plain records, and returns their end."""
        count: u64 = self.end - self.streams
        record, stream = self.expansion, self.streams
        most = max(min(most, EXPANSION), count)
        end = record + min(self.remaining, most - most % count)
        self.remaining -= end - record
        while record != end:
            record.value, record.tag = stream.address, stream.tag
            stream.address += stream.stride
            stream = stream + 1 if stream + 1 != self.end else self.streams
            record += 1
        return end

    def run(self, most: u64) -> status:
        """Runs as many whole iterations as leave every stream in its block. 0 if too few would."""
        count: u64 = self.end - self.streams
        trips: u64 = min(self.remaining, most) // count
        for index in range(count):
            if trips >= FEWEST_TRIPS:
                trips = min(trips, cast(u64, self.trips_in_block(self.streams + index)))
        if trips < FEWEST_TRIPS:
            return 0
        for index in range(count):
            self.book(self.streams + index, trips)
        self.remaining -= trips * count
        mode = mode_of(self.agent)
        if rarely(not self.has_caches):
            self.skip(trips)
        elif mode == SMALL_PAGES:
            self.simulate(trips, SMALL_PAGES)
        elif mode == ANY_PAGES:
            self.simulate(trips, ANY_PAGES)
        else:
            self.simulate(trips, SEVERAL_CORES)
        return 1

    def trips_in_block(self, stream: pointer[Stream]) -> i64:
        site: u64 = stream.tag // KINDS & self.ledger.site_mask
        slot, binding = self.ledger.slots + site, self.ledger.bindings + site
        if not stream.tag or slot.tag != stream.tag or stream.address >= ADDRESS_LIMIT:
            return 0
        self.note_offset(stream, stream.address)
        offset = stream.address - self.ledger.space.guards[slot.guard] - binding.start
        if offset >= binding.size or slot.tag != stream.tag:  # a probe may watch this block
            return 0
        if not stream.stride:
            return ADDRESS_LIMIT
        room: u64 = binding.size - 1 - offset if stream.stride > 0 else offset
        return room // cast(u64, max(stream.stride, -stream.stride)) + 1

    def note_offset(self, stream: pointer[Stream], address: u64) -> status:
        site: u64 = stream.tag // KINDS
        if not is_bound(self.ledger.slots + site, self.ledger.space.guards, address):
            self.ledger.bind(site, stream.tag % KINDS, address)
        return 0

    def book(self, stream: pointer[Stream], trips: u64) -> status:
        """The first two addresses and the last say all about the offsets."""
        self.note_offset(stream, stream.address + stream.stride)
        self.note_offset(stream, stream.address + stream.stride * (trips - 1))
        slot = self.ledger.slots + stream.tag // KINDS
        slot.count += trips
        self.core.totals.loads += slot.weight % ONE_STORE * trips
        self.core.totals.stores += slot.weight // ONE_STORE * trips
        stream.fit, stream.row, stream.marks = slot.fit, slot.row, slot.marks
        stream.stores = slot.weight // ONE_STORE
        distance: u64 = max(stream.stride, -stream.stride)
        stream.reciprocal = ((1 << SCALE) + distance - 1) // distance if distance else 0
        return 0

    def simulate(self, trips: u64, mode: u64) -> status:
        front: pointer[Front] = self.core.front
        space_key, first, end = self.ledger.space.key, self.streams, self.end
        now = self.core.clock[0]
        patience: u64 = 1  # grows while skips are short
        next_try: u64 = trips
        suits_skipper = self.skipper.prepare(end - first)
        good_skip: u64 = 8 if suits_skipper else 2  # iterations that repay the attempt
        stream = first
        while trips:
            all_hit: cython.bint = True
            while stream != end:
                key = stream.address + space_key
                stream.address += stream.stride
                now += TICK
                way: i64 = hit(front, key, stream.fit, now, mode)
                if mode == SEVERAL_CORES and way >= 0 and front.traps[2 * way + stream.stores]:
                    all_hit = all_hit and not stream.stride  # a skip might pass over a trap
                    if is_trapped(front, way, stream.stores, key, stream.fit):
                        way = -1
                if rarely(way < 0):
                    all_hit = False
                    if key % LINE < stream.fit:
                        kind, stores, row = stream.tag % KINDS, stream.stores, stream.row
                        way = try_fetch(self.agent, front, key, kind, stores, row, now, mode)
                    if rarely(way < 0):
                        now = self.simulate_slowly(stream, key, now)
                        stream += 1
                        continue
                stream.marks[way] = True
                stream += 1
            trips -= 1
            stream = first
            if trips >= next_try or not (suits_skipper or all_hit):
                continue
            if suits_skipper:
                self.core.clock[0] = now
                self.skipper.run(trips)
                now, stream = self.core.clock[0], first + self.skipper.stopped_at
            skipped: u64 = self.skipper.trips if suits_skipper else self.skip_hits(trips)
            trips -= skipped
            patience = 1 if skipped >= good_skip else min(2 * patience, MOST_PATIENCE)
            next_try = trips - min(trips, patience - 1)
        self.core.clock[0] = now
        return 0

    def simulate_slowly(self, stream: pointer[Stream], key: u64, now: u64) -> i64:
        self.core.clock[0] = now
        size: u64 = self.ledger.sites[stream.tag // KINDS].size or 1
        self.agent.run(key, size, stream.tag % KINDS, stream.row)
        return self.core.clock[0]

    def skip(self, trips: u64) -> None:
        stream = self.streams
        while trips and stream != self.end:
            stream.address += stream.stride * trips
            stream += 1

    def skip_hits(self, trips: u64) -> u64:
        """Passes over the iterations that touch just the lines that the last one did."""
        line_mask: u64 = self.core.line_size - 1
        stream = self.streams
        while stream != self.end:
            if stream.stride:
                offset: u64 = stream.address - stream.stride & line_mask
                room: u64 = stream.fit - 1 - offset if stream.stride > 0 else offset
                trips = min(trips, room * stream.reciprocal >> SCALE)
            stream += 1
        self.skip(trips)
        return trips
