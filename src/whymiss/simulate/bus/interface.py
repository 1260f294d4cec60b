# cython: infer_types=True
"""Turns the lines that leave the caches into requests: physical, for a node, and with an owner."""

from __future__ import annotations

import cython
from cython import NULL, cast, pointer, sizeof
from cython.cimports.whymiss.simulate.bus.accounts import WALK, WRITE_BACK, Transfer
from cython.cimports.whymiss.simulate.bus.interface import Owner
from cython.cimports.whymiss.simulate.containers import peek
from cython.cimports.whymiss.simulate.frames import physical
from cython.cimports.whymiss.simulate.native import ADDRESS_LIMIT, i64, p_u64, rarely, status, u64
from cython.cimports.whymiss.simulate.paging import UNTOUCHED, Page

from whymiss.machine import description
from whymiss.simulate.bus.arbiter import Arbiter, Listener
from whymiss.simulate.bus.source import Source
from whymiss.simulate.containers import Buffer, Sparse
from whymiss.simulate.frames import Frames
from whymiss.simulate.numa import Memory
from whymiss.simulate.paging import PageTable
from whymiss.simulate.traffic import Traffic

BURST = cython.declare(cython.const[u64], 64)  # bytes
OWNED_SHIFT = cython.declare(cython.const[u64], 12)


class BusInterface:
    """`node` is the running thread's.

    No cache knows whose a line is. So a write-back is charged to the thread and object that last
    fetched from the same 4 KiB.
    """

    def __init__(
        self,
        machine: description.Machine,
        memory: Memory,
        frames: Frames,
        listener: Listener | None,
    ) -> None:
        self.arbiter: Arbiter = Arbiter(machine, listener)
        self.memory: Memory = memory
        self.frames: Frames = frames
        self.owners: Sparse = Sparse(sizeof(Owner))
        self.source: cython.p_void = NULL  # these three are the running thread's
        self.process: u64 = 0
        self.thread: u64 = 0
        self.request_memory: Buffer = Buffer()
        self.count: u64 = 0  # its requests since it last settled
        self.line_size: u64 = machine.caches[len(machine.caches) - 1].line
        self.has_nodes: cython.bint = machine.nodes > 1

    def resume(self, source: Source, cycles: u64) -> None:
        self.source = cast(cython.p_void, source)
        self.process, self.thread = source.process, source.thread
        source.reach(cycles)

    def settle(self, cycles: u64, may_lag: cython.bint) -> i64:
        requests, count = cast(pointer[Transfer], self.request_memory.data), self.count
        self.count = 0
        return self.arbiter.settle(cast(Source, self.source), requests, count, cycles, may_lag)

    def fetch(self, key: u64, cause: u64, object: u64, node: u64) -> status:
        owner = self.owner_of(key)
        if cause == WALK and owner.node:  # a table stays on the node that first needed it
            node = owner.node - 1
        self.describe(key, object, node, owner)
        return self.send(key, self.line_size, cause, owner)

    def write_back(self, key: u64, node: u64) -> status:
        owner = self.owner_of(key)
        if rarely(not owner.node):
            self.describe(key, 0, node, owner)
        return self.send(key, self.line_size, WRITE_BACK, owner)

    def transfer(self, key: u64, size: u64, cause: u64, object: u64, node: u64) -> status:
        """Of a line or burst that no cache gets."""
        owner = cython.declare(Owner)
        owner.process = owner.thread = 0
        self.describe(key, object, node, cython.address(owner))
        return self.send(key, size, cause, cython.address(owner))

    def owner_of(self, key: u64) -> pointer[Owner]:
        cell = peek(self.owners, key >> OWNED_SHIFT)
        return cast(pointer[Owner], cell if cell != NULL else self.owners.cell(key >> OWNED_SHIFT))

    def describe(self, key: u64, object: u64, node: u64, owner: pointer[Owner]) -> None:
        """A page that has never been touched is taken to be on the thread's node."""
        process, thread = self.process, self.thread
        if owner.process != process or owner.thread != thread:  # send() would stall on the stores
            owner.process, owner.thread = process, thread
        owner.object = object
        if self.has_nodes:
            traffic = cast(p_u64, self.memory.directory.data)[key // ADDRESS_LIMIT]
            if traffic:
                table = cast(cython.p_void, cast(Traffic, cast(cython.p_void, traffic)).table)
                number: u64 = key % ADDRESS_LIMIT >> cast(PageTable, table).shift
                page = cast(pointer[Page], peek(cast(PageTable, table).pages, number))
                if page != NULL and page.state != UNTOUCHED:
                    node = page.home
        owner.node = node + 1

    def send(self, key: u64, size: u64, cause: u64, owner: pointer[Owner]) -> status:
        key &= -max(size, BURST)
        address, offset = physical(self.frames, key), cast(u64, 0)
        while offset < size:
            self.count += 1
            if rarely(self.count * sizeof(Transfer) > self.request_memory.size):
                self.request_memory.grow(self.count * sizeof(Transfer))
            request = cast(pointer[Transfer], self.request_memory.data) + self.count - 1
            request.physical, request.cause = address + offset, cause
            request.address = key % ADDRESS_LIMIT + offset if cause != WALK else 0
            request.process, request.thread = owner.process, owner.thread
            request.object, request.node = owner.object, owner.node - 1
            offset += BURST
        return 0
