# cython: infer_types=True
"""Tells main memory and the bus of the traffic that passes all caches, and whose it is.

Where there is only one node, no page can be misplaced, and memory is not told. There is a bus only
if the DRAM is to be modelled.
"""

from __future__ import annotations

from collections.abc import Sequence

import cython
from cython import NULL, cast, pointer
from cython.cimports.whymiss.simulate.bus.accounts import AHEAD, DEMAND, STREAMED, WALK
from cython.cimports.whymiss.simulate.native import (
    ADDRESS_LIMIT,
    LOCAL_DRAM,
    NUMBER,
    REMOTE_DRAM,
    Block,
    Context,
    i64,
    p_u64,
    status,
    u64,
)

from whymiss.machine import description
from whymiss.simulate.bus.interface import BusInterface
from whymiss.simulate.bus.source import Source
from whymiss.simulate.colouring import Colouring
from whymiss.simulate.frames import Frames
from whymiss.simulate.numa import Memory


class Dram:
    """A `row` here points to its costs."""

    def __init__(self, machine: description.Machine, memory: Memory, frames: Frames) -> None:
        self.memory: Memory = memory
        self.frames: Frames = frames
        self.bus: BusInterface = cast(BusInterface, None)
        self.context: pointer[Context] = NULL  # of the running thread
        self.has_nodes: cython.bint = machine.nodes > 1
        self.is_attentive: cython.bint = self.has_nodes  # or else lines are only counted
        self.is_bypassed: cython.bint = False  # another core's cache is supplying the line
        self.line_size: u64 = machine.caches[len(machine.caches) - 1].line
        self.remote_delay: i64 = machine.memory.remote_latency - machine.memory.latency

    def attach(self, bus: BusInterface) -> None:
        self.bus, self.is_attentive = bus, True

    def colour(self, machine: description.Machine, masks: Sequence[int], offset: int) -> None:
        colouring: Colouring = Colouring(machine, masks, offset)
        colouring.context = cython.address(self.context)
        self.frames.colouring, self.frames.mask = colouring, 0

    def fetch(self, key: u64, row: p_u64, cause: u64) -> cython.bint:
        self.frames.note(key)
        if self.is_bypassed and cause == DEMAND:  # a prefetch that it leads to is not supplied
            return False
        context = self.context
        owner = context.rows[0] + row[NUMBER]
        is_remote: cython.bint = False
        if self.has_nodes:
            site = owner.caller or owner.site
            is_remote = self.memory.fetch(key, context.node, context.thread, site, owner.object)
        row[REMOTE_DRAM if is_remote else LOCAL_DRAM] += 1
        if self.bus is not None:
            cause = cause if row[NUMBER] else AHEAD
            self.bus.fetch(key, cause, self.object_of(key, row), context.node)
        return is_remote

    def fetch_ahead(self, key: u64, row: p_u64) -> status:
        if self.is_attentive:
            self.fetch(key, row, AHEAD)
        else:
            row[LOCAL_DRAM] += 1
        return 0

    def walk(self, key: u64, row: p_u64) -> status:
        """A line of a page table has missed every cache."""
        object = self.context.rows[0][row[NUMBER]].object
        return self.bus.fetch(key, WALK, object, self.context.node)

    def object_of(self, key: u64, row: p_u64) -> u64:
        """A software prefetch has no row of its own."""
        if row[NUMBER]:
            return self.context.rows[0][row[NUMBER]].object
        block = cython.declare(Block)
        cast(Source, self.bus.source).space.find_block(key % ADDRESS_LIMIT, cython.address(block))
        return block.object

    def stream(self, key: u64, row: p_u64) -> status:
        """A store that no cache keeps. The one with a line's first byte stands for the line."""
        if self.is_attentive and not key & self.line_size - 1:
            context = self.context
            owner = context.rows[0] + row[NUMBER]
            if self.has_nodes:
                site = owner.caller or owner.site
                self.memory.stream(key, context.node, context.thread, site, owner.object)
            if self.bus is not None:
                self.bus.transfer(key, self.line_size, STREAMED, owner.object, context.node)
        return 0

    def write_back(self, key: u64) -> status:
        if self.has_nodes:
            self.memory.write_back(key, self.context.node)
        return 0 if self.bus is None else self.bus.write_back(key, self.context.node)
