# cython: infer_types=True
"""Copies one thread's events to the logs of the probes that selected them.

A site whose row is watched loses its tag, which keeps it out of the hot loops. All other sites run
as they would without probes.
"""

from __future__ import annotations

import cython
from cython import NULL, cast, pointer, sizeof
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.whymiss.simulate.containers import look_up
from cython.cimports.whymiss.simulate.front import is_bound
from cython.cimports.whymiss.simulate.native import (
    ADDRESS_LIMIT,
    ENTER,
    FROM_OBJECT,
    KINDS,
    LOAD,
    MODIFY,
    PREFETCH,
    RETURN,
    STREAM,
    Block,
    Record,
    count_bits,
    i64,
    lowest_bit,
    p_u32,
    p_u64,
    rarely,
    status,
    u32,
    u64,
)
from cython.cimports.whymiss.simulate.switchboard import (
    CAPACITY,
    ON_ENTRY,
    ON_EXIT,
    ON_LOAD,
    ON_PREFETCH,
    ON_STORE,
    WORDS,
    Log,
    Route,
)
from cython.cimports.whymiss.simulate.tap import (
    ARGUMENT,
    DETAILS,
    LOADED,
    MOST_LANES,
    RESULT,
    STACK_POINTER,
    STORED,
    Visit,
    Watch,
    Words,
)

from whymiss.simulate.containers import Buffer, Table
from whymiss.simulate.ledger import Ledger
from whymiss.simulate.stack import CallStack
from whymiss.simulate.switchboard import Place, Switchboard

DETAIL_OF = {ON_LOAD: LOADED, ON_STORE: STORED, ON_ENTRY: ARGUMENT, ON_EXIT: RESULT}


class Tap:
    def __init__(self, board: Switchboard, ledger: Ledger, process: int, thread: int) -> None:
        self.board: Switchboard = board
        self.ledger: Ledger = ledger
        self.stack: CallStack = ledger.stack
        self.process: int = process
        self.thread: int = thread
        self.generation: u64 = board.generation
        ledger.tags = Buffer()
        self.watch_memory: Buffer = Buffer()
        self.watches: pointer[Watch] = NULL  # by row
        self.watch_count: u64 = 0
        self.route_numbers: Table = Table()  # for the events that are not accesses
        self.route_memory: Buffer = Buffer()
        self.follows_calls: cython.bint = board.events & (1 << ON_ENTRY | 1 << ON_EXIT) != 0
        self.visit_memory: Buffer = Buffer()
        self.visits: pointer[Visit] = NULL
        self.visit_count: u64 = 0
        self.weights: u64 = 0  # of what was last gathered

        # These describe the event under way.
        self.stack_pointer: u64 = 0
        self.details: pointer[Words]  # by kind
        self.has_details: cython.bint = False
        self.lane: u64 = 0  # of a gather or scatter, counted from 1
        self.is_examining: cython.bint = False
        self.cost_memory: Buffer = Buffer(board.columns * sizeof(u64))
        self.costs: p_u64 = cast(p_u64, self.cost_memory.data)

    def resume(self) -> status:
        """Forgets what is watched, if that has changed since the last slice."""
        if self.generation != self.board.generation:
            self.generation = self.board.generation
            self.route_numbers.clear()
            memset(self.watch_memory.data, 0, self.watch_count * sizeof(Watch))
            memset(self.ledger.tags.data, 0, self.ledger.tags.size)
            for row in range(cast(u64, 1), self.ledger.row_count):
                self.ledger.slots[self.ledger.rows[row].site].tag = 0
        return 0

    def take(self, record: pointer[Record]) -> cython.bint:
        """Keeps a detail for the record that comes next. False if this is no such detail."""
        detail: u64 = record.tag // KINDS % DETAILS
        if not LOADED <= detail <= RESULT:
            return False
        words = self.details + detail
        if detail == STACK_POINTER:
            self.stack_pointer = record.value
        elif words.count < MOST_LANES:
            words.list[words.count] = record.value
            words.count += 1
        self.has_details = True
        return True

    def forget(self) -> None:
        self.has_details, self.stack_pointer, self.lane = False, 0, 0
        for detail in range(RESULT + 1):
            self.details[detail].count = 0

    def judge(self, site: u64) -> pointer[Watch]:
        number = self.ledger.bindings[site].row
        self.watch_count = self.ledger.row_count
        memory = self.watch_memory.reserve(self.watch_count * sizeof(Watch))
        self.watches = cast(pointer[Watch], memory)
        watch, row = self.watches + number, self.ledger.rows + number
        event: u64 = ON_LOAD if row.kind in (LOAD, MODIFY, RETURN) else ON_STORE
        if row.kind == PREFETCH:
            event = ON_PREFETCH
        if self.board.wants(row.object):
            at: u64 = row.caller or site
            self.ask(cython.address(watch.first), event, at, row.object, 0, row.kind == STREAM)
            if row.kind == MODIFY:
                self.ask(cython.address(watch.second), ON_STORE, at, row.object, 0, False)
        watch.logs, watch.is_known = watch.first.logs | watch.second.logs, True
        watch.has_offsets = row.offsets == FROM_OBJECT
        if count_bits(watch.logs) == 1 and row.kind <= MODIFY:
            log = self.board.logs + lowest_bit(watch.logs)
            if not log.has_extras:
                watch.only_log = log
        if not watch.logs and row.kind <= MODIFY:
            tags = cast(p_u32, self.ledger.tags.reserve((number + 1) * sizeof(u32)))
            self.ledger.slots[site].tag = tags[number] = site * KINDS + row.kind
        return watch

    def ask(
        self,
        route: pointer[Route],
        event: u64,
        site: u64,
        object: u64,
        function: u64,
        is_streamed: cython.bint,
    ) -> status:
        route.logs, route.detail = 0, DETAIL_OF.get(event, 0)
        if self.board.events >> event & 1:
            streams = bool(is_streamed)
            place = Place(event, self.process, self.thread, site, object, function, streams)
            route.logs, route.place = self.board.exchange.route(place)
        return 0

    def route(self, event: u64, site: u64, object: u64, function: u64) -> pointer[Route]:
        key = (object | function) << 32 | site << 3 | event
        number = look_up(self.route_numbers, key)
        if not number:
            number = self.route_numbers.count + 1
            routes = cast(pointer[Route], self.route_memory.reserve((number + 1) * sizeof(Route)))
            self.ask(routes + number, event, site, object, function, False)
            self.route_numbers.put(key, number)
        return cast(pointer[Route], self.route_memory.data) + number

    def gather(
        self, record: pointer[Record], end: pointer[Record], log: pointer[Log]
    ) -> pointer[Record]:
        """The hot loop: logs accesses to the blocks that their sites last touched, before they run.

        It returns the first record that needs more, or might fill the log.
        """
        slots, bindings, sites = self.ledger.slots, self.ledger.bindings, self.ledger.sites
        guards, site_mask = self.ledger.space.guards, self.ledger.site_mask
        watches, watch_count = self.watches, self.watch_count
        copy = log[0]  # whose pointers no store can change
        columns = cython.address(copy)
        at: u64 = log.count
        end = record + min(cast(u64, end - record), (CAPACITY - 1 - at) // 2)
        weights: u64 = 0
        while record != end and record.tag % KINDS <= MODIFY:
            site, address = record.tag // KINDS & site_mask, record.value
            slot, binding, size = slots + site, bindings + site, sites[site].size
            watch = watches + binding.row
            if binding.row >= watch_count or watch.only_log != log:
                break
            if not is_bound(slot, guards, address):
                break
            offset: i64 = address - guards[slot.guard] - binding.base if watch.has_offsets else -1
            write(columns, at, watch.first.place, address, size, offset)
            at += cast(u64, watch.first.logs != 0)
            if watch.second.logs:
                write(columns, at, watch.second.place, address, size, offset)
                at += 1
            weights += slot.weight
            record += 1
        log.count, self.weights = at, weights
        return record

    def pass_on(self, watch: pointer[Watch], site: u64, address: u64, size: u64) -> status:
        """An access that was not examined: it hit, or else none of its logs cares."""
        self.access(cython.address(watch.first), site, address, size)
        if watch.second.logs:
            self.access(cython.address(watch.second), site, address, size)
        return 0

    def access(self, route: pointer[Route], site: u64, address: u64, size: u64) -> status:
        logs = route.logs if self.is_examining else route.logs & ~self.board.missing
        if not logs:
            return 0
        binding, offset = self.ledger.bindings + site, cast(i64, -1)
        if self.ledger.rows[binding.row].offsets == FROM_OBJECT:
            guard = self.ledger.space.guards[self.ledger.slots[site].guard]
            offset = address - guard - binding.base
        return self.emit(route, logs, address, size, offset)

    def open(self, row: u64) -> None:
        """Begins to examine an access. The core must be drained, as it must for close()."""
        memcpy(self.costs, self.ledger.costs + row, self.board.columns * sizeof(u64))
        self.board.effects.is_open, self.board.effects.count = True, 0

    def close(self, row: u64, route: pointer[Route], site: u64, address: u64, size: u64) -> status:
        for column in range(self.board.columns):
            self.costs[column] = self.ledger.costs[row + column] - self.costs[column]
        effects, block = self.board.effects, cython.declare(Block)
        effects.is_open = False
        for index in range(effects.count):
            effect = effects.list + index
            block.object = 0
            if effect.address - self.ledger.space.key < ADDRESS_LIMIT:  # not another process's
                self.ledger.space.find_block(effect.address % ADDRESS_LIMIT, cython.address(block))
            effect.address, effect.object = effect.address % ADDRESS_LIMIT, block.object
        self.is_examining = True
        self.access(route, site, address, size)
        self.is_examining = False
        return 0

    def heap(self, event: u64, address: u64) -> status:
        """The block has just been allocated, or is about to be freed."""
        if not self.board.events >> event & 1 or not 0 < address < ADDRESS_LIMIT:
            return 0
        block = cython.declare(Block)
        self.ledger.space.find_block(address, cython.address(block))
        if block.start != address:  # this one describes even a block of no bytes
            self.ledger.space.heap.find_small(address, cython.address(block))
        if block.start != address or not self.board.wants(block.object):
            return 0
        site = self.calling_site(True) or self.calling_site(False)
        route = self.route(event, site, block.object, 0)
        return self.emit(route, route.logs, address, block.size, 0)

    def follow(self, record: pointer[Record]) -> status:
        """The stack has just taken in a call, an entry or a return."""
        kind, depth = record.tag % KINDS, self.stack.depth
        operand: u64 = record.tag // KINDS
        results = self.details[RESULT].count
        # Several frames end at once after tail calls, a longjmp or an exception.
        ended: u64 = depth + (kind == RETURN)
        while self.visit_count and self.visits[self.visit_count - 1].depth >= ended:
            self.visit_count -= 1
            visit = self.visits + self.visit_count
            returns: cython.bint = kind == RETURN and visit.stack_pointer == record.value
            self.details[RESULT].count = results if returns else 0
            site: u64 = operand & self.ledger.site_mask if returns else 0
            self.pass_call(ON_EXIT, site, visit)
        if kind != ENTER or not 0 < operand < self.stack.functions:
            return 0
        memory = self.visit_memory.reserve((self.visit_count + 1) * sizeof(Visit))
        self.visits = cast(pointer[Visit], memory)
        visit = self.visits + self.visit_count
        visit.depth, visit.function, visit.stack_pointer = depth, operand, record.value
        self.visit_count += 1
        return self.pass_call(ON_ENTRY, self.calling_site(False), visit)

    def pass_call(self, event: u64, site: u64, visit: pointer[Visit]) -> status:
        route = self.route(event, site, 0, visit.function)
        self.stack_pointer, self.has_details = visit.stack_pointer, True
        return self.emit(route, route.logs, 0, 0, -1)

    def calling_site(self, must_be_own: cython.bint) -> u64:
        """Of the innermost call, or 0."""
        for index in range(self.stack.depth, 0, -1):
            site = self.stack.frames[index].site
            if site and (not must_be_own or self.board.is_own(site)):
                return site
        return 0

    def emit(
        self, route: pointer[Route], logs: u64, address: u64, size: u64, offset: i64
    ) -> status:
        while logs:
            number = lowest_bit(logs)
            logs &= logs - 1
            log = self.board.logs + number
            at = log.count
            write(log, at, route.place, address, size, offset)
            if rarely(log.has_extras):
                self.add_extras(log, route.detail)
            log.count = at + 1
            if rarely(at + 1 == CAPACITY or log.effect_count >= CAPACITY):
                with cython.gil:
                    self.board.flush(number)
        return 0

    def add_extras(self, log: pointer[Log], detail: u64) -> None:
        if log.stack_pointers != NULL:
            log.stack_pointers[log.count] = self.stack_pointer
        if log.words != NULL:
            words, target = self.details + detail, log.words + log.count * WORDS
            count: u64 = min(words.count, cast(u64, WORDS - 1))
            if self.lane:  # a gather or scatter has one word for each
                count = self.lane <= words.count
            memcpy(target, words.list + (self.lane - 1 if self.lane else 0), count * sizeof(u64))
            target[WORDS - 1] = count
        if log.costs == NULL or not self.is_examining:
            return
        for column in range(self.board.columns):
            if self.costs[column]:
                log.costs[column * CAPACITY + log.count] = self.costs[column]
        for index in range(self.board.effects.count if log.effects != NULL else 0):
            log.effects[log.effect_count] = self.board.effects.list[index]
            log.effects[log.effect_count].event = log.count
            log.effect_count += 1


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def write(
    log: pointer[Log], at: u64, place: u64, address: u64, size: u64, offset: i64
) -> cython.void:
    log.places[at], log.addresses[at], log.sizes[at], log.offsets[at] = place, address, size, offset
