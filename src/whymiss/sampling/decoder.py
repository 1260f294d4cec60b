# cython: infer_types=True
"""Splits perf_event records, from a ring or a file, and turns the samples into columns.

The order of a sample's fields is that of perf_output_sample() in kernel/events/core.c.
"""

from __future__ import annotations

import math
import mmap
from collections.abc import Iterable
from typing import Any

import cython
import numpy as np
from cython import NULL, cast, p_void
from cython.cimports.posix.unistd import pread
from cython.cimports.whymiss.simulate.native import GOLDEN, i64, p_u8, p_u16, p_u32, p_u64, u64

from whymiss.sampling.abi import GENERAL_REGISTERS, Attr, Field, Read, Record
from whymiss.sampling.samples import COLUMN_TYPES, CONTEXT, REGISTERS, Details, Samples

SAMPLE = cython.declare(u64, Record.SAMPLE)
FIRST_OF_PERF = cython.declare(u64, Record.ATTR)
FINISHED_ROUND = cython.declare(u64, Record.FINISHED_ROUND)
GENERAL = cython.declare(u64, GENERAL_REGISTERS)
WIDTH = cython.declare(u64, len(REGISTERS))
KERNEL_MODE = cython.declare(cython.const[u64], 1)
LOW_HALF = cython.declare(cython.const[u64], 0xFFFFFFFF)
RECENT = cython.declare(cython.const[u64], 4096)  # ids; each event has one for each CPU
SLOT_BITS = cython.declare(cython.const[u64], 19)
PROBES = cython.declare(cython.const[u64], 8)  # a context that finds no slot is not shared
PIECE = cython.declare(cython.const[u64], 1 << 17)  # holds any record, and stays in the cache
MANY_ROWS = 1 << 18
BRANCH_INDEX, BRANCH_COUNTERS = 1 << 17, 1 << 19  # in branch_sample_type


class Damage(ValueError):
    """Says what is wrong with the data, as the end of a sentence."""


class Layout:
    """Which fields one event's samples have. Sizes are in 8-byte words."""

    def __init__(self, index: int, attr: Attr, keeps_stack: bool) -> None:
        def has(fields: int) -> int:
            return int(attr.sample_type & fields).bit_count()

        def reads(values: int) -> int:
            return int(attr.read_format & values).bit_count()

        self.index: u64 = index
        self.before_ip: u64 = has(Field.IDENTIFIER)
        self.ip, self.tid, self.time = has(Field.IP), has(Field.TID), has(Field.TIME)
        self.address = has(Field.ADDR)
        self.before_cpu: u64 = has(Field.ID | Field.STREAM_ID)
        self.cpu, self.has_period = has(Field.CPU), has(Field.PERIOD)
        self.period: u64 = 0 if attr.freq else attr.sample_period
        self.read, self.is_group = has(Field.READ), reads(Read.GROUP)
        self.group_head: u64 = reads(Read.TIME_ENABLED | Read.TIME_RUNNING)
        self.group_member: u64 = 1 + reads(Read.ID | Read.LOST)
        self.callchain, self.raw = has(Field.CALLCHAIN), has(Field.RAW)
        self.branches = has(Field.BRANCH_STACK)
        self.branch_head: u64 = bool(attr.branch_sample_type & BRANCH_INDEX)
        self.branch_words: u64 = 3 + bool(attr.branch_sample_type & BRANCH_COUNTERS)
        self.registers = has(Field.REGS_USER)
        self.register_mask: u64 = attr.sample_regs_user
        self.stack, self.keeps_stack = has(Field.STACK_USER), keeps_stack
        self.weight = has(Field.WEIGHT | Field.WEIGHT_STRUCT)
        self.weight_mask: u64 = LOW_HALF if has(Field.WEIGHT_STRUCT) else LOW_HALF << 32 | LOW_HALF
        self.data_source = has(Field.DATA_SRC)
        self.before_physical: u64 = has(Field.TRANSACTION)
        self.interrupt_registers: u64 = has(Field.REGS_INTR) * attr.sample_regs_intr.bit_count()
        self.physical, self.page_size = has(Field.PHYS_ADDR), has(Field.DATA_PAGE_SIZE)
        self.before_page_size: u64 = has(Field.CGROUP)
        self.address_bits = self.latency_bits = self.source_bits = 0
        self.physical_bits = self.size_bits = 0

    def bits_seen(self) -> dict[str, int]:
        """For each column that describes data, the OR of the event's values so far."""
        return {
            "address": self.address_bits,
            "latency": self.latency_bits,
            "data_source": self.source_bits,
            "physical": self.physical_bits,
            "page_size": self.size_bits,
        }


class Decoder:
    def __init__(self, expected: int = 0, packs: bool = False) -> None:
        """Room for the expected bytes of records costs nothing until it is used.

        If it packs, samples share their contexts, which halves the memory that they take.
        """
        self.table = np.zeros(packs << SLOT_BITS, np.uint32)  # of contexts, from 1, by their hash
        self.slots: p_u32 = cast(p_u32, cast(u64, self.table.ctypes.data if packs else 0))
        self.contexts: u64 = 0  # the rows of those columns
        self.expected: u64 = expected
        self.left: u64 = 0  # of the data that is being decoded
        self.events: list[Layout] = []
        self.layouts: dict[int, Layout] = {}  # by id
        self.columns: dict[str, Any] = {"event": np.zeros(0, np.uint16)}
        if packs:
            self.columns["context"] = _zeros("context", 0)
        self.others: list[bytes] = []
        self.count: u64 = 0
        self.capacity: u64 = 0
        self.id_offset: u64 = 0  # in a sample; 0 while there is only one event
        self.strays: u64 = 0  # samples of no known event
        self.records: u64 = 0
        self.first: Layout
        self.memo = np.zeros((RECENT, 2), np.uint64)  # ids and layouts, for use without the GIL
        self.recent: p_u64 = cast(p_u64, cast(u64, self.memo.ctypes.data))

    def add_event(self, attr: Attr, ids: Iterable[int], columns: Iterable[str]) -> None:
        """The columns are those of `Samples` that are wanted of it."""
        columns = list(columns)
        layout = Layout(len(self.events), attr, "stacks" in columns)
        self.events.append(layout)
        if layout.index == 0:  # also takes what perf made up itself, which has id 0
            self.first = self.layouts[0] = layout
        else:
            self.id_offset = _id_offset(attr.sample_type)
        self.layouts.update(dict.fromkeys(ids, layout))
        self.memo.fill(0)
        for name in columns:
            if name not in self.columns:
                self.columns[name] = _zeros(name, self.count)
                self.capacity = 0

    def decode(self, data: bytes, start: u64 = 0) -> int:
        """Returns where it stopped: at one of perf's own records, or at what is no whole record."""
        base = cast(p_u8, cast(cython.p_char, data))
        return start + self.split(base + start, len(data) - start)

    def decode_file(self, file: cython.int, start: u64, end: u64) -> int:
        """Likewise for a part of an open file. Other threads can run meanwhile."""
        piece = np.empty(PIECE, np.uint8)
        base = cast(p_u8, cast(u64, piece.ctypes.data))
        with cython.nogil:
            while (size := pread(file, base, min(PIECE, end - start), start)) > 0:
                used: u64 = self.split(base, size)
                if not used:
                    break
                start += used
        return start

    def split(self, data: p_u8, length: u64) -> i64:
        left: u64 = length
        while left >= 8:
            header: u64 = cast(p_u64, data)[0]
            type: u64 = header & LOW_HALF
            size: u64 = header >> 48
            if size < 8 or size > left or (type >= FIRST_OF_PERF and type != FINISHED_ROUND):
                break
            if type == SAMPLE:
                self.at: p_u8 = data + 8
                self.end: p_u8 = data + size
                self.left = left
                layout = self.layout_at_hand()
                if layout == NULL:
                    self.strays += 1
                else:
                    self.sample(cast(Layout, layout), header >> 32)
            elif type != FINISHED_ROUND:
                self.keep_other(data, size)
            self.records += 1
            data += size
            left -= size
        return length - left

    def take_details(self) -> Details | None:
        """If it packs. They must be taken before the samples, which are their contexts."""
        if self.slots == NULL:
            return None
        names = self.columns.keys() - CONTEXT
        return Details(**{name: self.columns.pop(name)[: self.count] for name in names})

    def take_samples(self) -> Samples:
        taken = {name: column[: self.contexts] for name, column in self.columns.items()}
        self.columns = {name: _zeros(name, 0) for name in taken}
        self.count = self.contexts = self.capacity = 0
        return Samples(**taken)

    def take_others(self) -> list[bytes]:
        """The kernel's records that are not samples."""
        taken, self.others = self.others, []
        return taken

    def grow(self) -> cython.int:
        """Takes the samples to come to be as large as the one at hand."""
        size: u64 = self.end - self.at + 8
        self.capacity = self.count + max(self.count, max(self.expected, self.left) // size)
        for name, old in self.columns.items():
            self.columns[name] = _zeros(name, self.capacity)
            rows = self.contexts if name in CONTEXT else self.count
            self.columns[name][:rows] = old[:rows]
        self.context = cast(p_u32, self.column("context"))
        self.event = cast(p_u16, self.column("event"))
        self.in_kernel = cast(p_u8, self.column("in_kernel"))
        self.pid = cast(p_u32, self.column("pid"))
        self.tid = cast(p_u32, self.column("tid"))
        self.cpu = cast(p_u32, self.column("cpu"))
        self.latency = cast(p_u32, self.column("latency"))
        self.time = cast(p_u64, self.column("time"))
        self.ip = cast(p_u64, self.column("ip"))
        self.address = cast(p_u64, self.column("address"))
        self.period = cast(p_u64, self.column("period"))
        self.data_source = cast(p_u64, self.column("data_source"))
        self.registers = cast(p_u64, self.column("registers"))
        self.physical = cast(p_u64, self.column("physical"))
        self.page_size = cast(p_u64, self.column("page_size"))
        return 0

    def column(self, name: str) -> u64:
        """Its address, or 0 if it is not wanted."""
        address: u64 = self.columns[name].ctypes.data if name in self.columns else 0
        return address

    def layout_at_hand(self) -> p_void:
        """That of the sample's event; NULL if that is unknown."""
        if not self.id_offset:
            first: p_void = NULL if self.first is None else cast(p_void, self.first)
            return first
        body = self.at
        self.at += self.id_offset - 8
        id: u64 = self.word()
        self.at = body
        memo = self.recent + id % RECENT * 2
        if memo[0] != id or not memo[1]:
            self.recall(id, memo)
        return cast(p_void, memo[1])

    def sample(self, layout: Layout, misc: u64) -> cython.int:
        if self.count >= self.capacity:
            self.grow()

        row, new = self.count, self.contexts
        self.event[new] = layout.index
        if self.in_kernel != NULL:
            self.in_kernel[new] = misc & 7 == KERNEL_MODE
        self.skip(layout.before_ip, 8)
        if layout.ip:
            _store(self.ip, new, self.word())
        if layout.tid:
            pair: u64 = self.word()
            _store_half(self.pid, new, pair)
            _store_half(self.tid, new, pair >> 32)
        if layout.time:
            _store(self.time, row, self.word())
        if layout.address:
            layout.address_bits |= _store(self.address, row, self.word())
        self.skip(layout.before_cpu, 8)
        if layout.cpu:
            _store_half(self.cpu, new, self.word())
        _store(self.period, row, self.word() if layout.has_period else layout.period)
        self.variable_fields(layout)
        if layout.weight:
            weight: u64 = self.word() & layout.weight_mask
            _store_half(self.latency, row, min(weight, LOW_HALF))
            layout.latency_bits |= weight
        if layout.data_source:
            layout.source_bits |= _store(self.data_source, new, self.word())
        self.skip(layout.before_physical, 8)
        if layout.interrupt_registers and self.word():
            self.skip(layout.interrupt_registers, 8)
        if layout.physical:
            layout.physical_bits |= _store(self.physical, row, self.word())
        self.skip(layout.before_page_size, 8)
        if layout.page_size:
            layout.size_bits |= _store(self.page_size, row, self.word())
        if self.at > self.end:
            raise Damage("a sample is shorter than its event says")
        shared = self.shared_context() if self.slots != NULL else new
        _store_half(self.context, row, shared)
        self.contexts += shared == new
        self.count += 1
        return 0

    def shared_context(self) -> u64:
        """The first row like the newest. If that is an earlier one, the newest is cleared."""
        new = self.contexts
        hash: u64 = _load(self.ip, new) * GOLDEN + _load(self.data_source, new)
        hash = (hash ^ hash >> 29) * GOLDEN + (_load_half(self.tid, new) << 16) + self.event[new]
        hash = (hash ^ hash >> 29) * GOLDEN + _load_half(self.cpu, new)
        slot: u64 = hash * GOLDEN >> 64 - SLOT_BITS
        for _ in range(PROBES):
            if not self.slots[slot]:
                self.slots[slot] = new + 1
                break
            if self.is_like(new, self.slots[slot] - 1):
                _store(self.ip, new, 0)
                _store(self.data_source, new, 0)
                _store_half(self.pid, new, 0)
                _store_half(self.tid, new, 0)
                _store_half(self.cpu, new, 0)
                return self.slots[slot] - 1
            slot = (slot + 1) % (1 << SLOT_BITS)
        return new

    def is_like(self, row: u64, other: u64) -> cython.bint:
        return (
            _load(self.ip, row) == _load(self.ip, other)
            and _load(self.data_source, row) == _load(self.data_source, other)
            and _load_half(self.tid, row) == _load_half(self.tid, other)
            and _load_half(self.pid, row) == _load_half(self.pid, other)
            and _load_half(self.cpu, row) == _load_half(self.cpu, other)
            and self.event[row] == self.event[other]
            and (self.in_kernel == NULL or self.in_kernel[row] == self.in_kernel[other])
        )

    def variable_fields(self, layout: Layout) -> cython.int:
        if layout.read:
            self.skip(self.word() if layout.is_group else 1, 8 * layout.group_member)
            self.skip(layout.group_head, 8)
        if layout.callchain:
            self.skip(self.word(), 8)
        if layout.raw:  # its size takes only half a word
            size: u64 = self.word() & LOW_HALF
            self.skip(max(size, 4) - 4, 1)
        if layout.branches:
            self.skip(self.word(), 8 * layout.branch_words)
            self.skip(layout.branch_head, 8)
        if layout.registers and self.word():  # a kernel thread has none
            place: u64 = self.count * WIDTH
            left: u64 = layout.register_mask | GENERAL
            while left:
                bit: u64 = left & ~(left - 1)
                value: u64 = self.word() if bit & layout.register_mask else 0
                if bit & GENERAL:
                    _store(self.registers, place, value)
                    place += 1
                left ^= bit
        if layout.stack:
            room: u64 = self.word()
            stack = self.at
            self.skip(room, 1)
            used: u64 = self.word() if room else 0
            if layout.keeps_stack and self.at <= self.end:
                self.keep_stack(stack, min(used, room))
        return 0

    # These take the GIL. Cython would do so on every return from a function that ever needs it.

    def keep_other(self, record: p_u8, size: u64) -> cython.int:
        self.others.append(cast(bytes, cast(cython.p_char, record)[:size]))
        return 0

    def keep_stack(self, stack: p_u8, size: u64) -> cython.int:
        self.columns["stacks"][self.count] = cast(bytes, cast(cython.p_char, stack)[:size])
        return 0

    def recall(self, id: u64, memo: p_u64) -> cython.int:
        layout = self.layouts.get(id)
        memo[0], memo[1] = id, 0 if layout is None else cast(u64, cast(p_void, layout))
        return 0

    def word(self) -> u64:
        """Reading goes on past a sample's end, with zeros, so that one check at the end will do."""
        self.at += 8
        return cast(p_u64, self.at - 8)[0] if self.at <= self.end else 0

    def skip(self, count: u64, size: u64) -> None:
        self.at += min(count, LOW_HALF) * size


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _store(column: p_u64, row: u64, value: u64) -> u64:
    if column != NULL:
        column[row] = value
    return value


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _store_half(column: p_u32, row: u64, value: u64) -> cython.void:
    if column != NULL:
        column[row] = value & LOW_HALF


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _load(column: p_u64, row: u64) -> u64:
    return column[row] if column != NULL else 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _load_half(column: p_u32, row: u64) -> u64:
    return column[row] if column != NULL else 0


def _zeros(name: str, rows: int) -> Any:
    if name == "stacks":
        return np.full(rows, b"", object)
    shape = (rows, len(REGISTERS)) if name == "registers" else (rows,)
    if rows < MANY_ROWS:
        return np.zeros(shape, COLUMN_TYPES[name])
    # NumPy would ask for huge pages. Those are wasted on contexts, and a virtual machine may have
    # to get each from its host, which takes longer than decoding.
    size = math.prod(shape) * np.dtype(COLUMN_TYPES[name]).itemsize
    return np.ndarray(shape, COLUMN_TYPES[name], mmap.mmap(-1, size, mmap.MAP_PRIVATE))


def _id_offset(sample_type: int) -> int:
    """perf requires it to be the same for all the events of a file."""
    if sample_type & Field.IDENTIFIER:
        return 8
    if not sample_type & Field.ID:
        raise Damage("it has several events, and its samples do not say whose they are")
    return 8 + 8 * int(sample_type & (Field.IP | Field.TID | Field.TIME | Field.ADDR)).bit_count()
