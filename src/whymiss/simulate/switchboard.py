# cython: infer_types=True
"""Gathers the events that probes have selected, from all threads, into a log for each probe."""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntFlag
from typing import Any, NamedTuple, Protocol

import cython
import numpy as np
from cython import NULL, cast, pointer, sizeof
from cython.cimports.whymiss.simulate.containers import look_up
from cython.cimports.whymiss.simulate.effects import MOST_EFFECTS, Effect, Effects
from cython.cimports.whymiss.simulate.native import p_u32, p_u64, status, u64
from cython.cimports.whymiss.simulate.switchboard import (
    CAPACITY,
    MOST_LOGS,
    WORDS,
    Log,
    p_i32,
    p_i64,
)
from numpy.typing import NDArray

from whymiss.simulate.containers import Buffer, Table

MOST_PROBES = MOST_LOGS  # for Python
LARGE_BLOCK = 24 << 20
EFFECT_DTYPE = np.dtype(
    [("address", "<u8"), ("object", "<u4"), ("event", "<u2"), ("level", "u1"), ("flags", "u1")]
)

# An array for each of place, address, size and offset, and of whichever were wished for of
# stack_pointer, words, costs (a row for each of results.cost_names) and effects.
Batch = dict[str, NDArray[Any]]


class EffectFlag(IntFlag):
    IS_EVICTION = 1
    IS_DIRTY = 2
    IS_BY_PREFETCH = 4


class Place(NamedTuple):
    """All that many events have in common."""

    event: int  # a selector.Event
    process: int
    thread: int
    site: int
    object: int = 0
    function: int = 0  # that is entered or left
    is_streamed: bool = False


class Wishes(NamedTuple):
    """What one log is to hold."""

    events: int  # a bit for each kind
    stack_pointers: bool = False
    words: bool = False  # values, arguments and results
    costs: bool = False
    effects: bool = False
    only_misses: bool = False  # what hits in both L1 and the first TLB may be left out


class Exchange(Protocol):
    """Knows names. Its answers are kept until Switchboard.review()."""

    def wants(self, object: int) -> bool: ...

    def is_own(self, site: int) -> bool:
        """Whether it is in the user's own code."""

    def route(self, place: Place) -> tuple[int, int]:
        """A bit for each log that takes the place's events, and the place's number."""

    def is_urgent(self) -> bool:
        """Whether the variables in stack frames need their names from the first access on."""

    def deliver(self, log: int, batch: Batch) -> None: ...


class Switchboard:
    def __init__(self, exchange: Exchange, wishes: Sequence[Wishes], columns: int) -> None:
        self.exchange: Exchange = exchange
        self.wishes: list[Wishes] = list(wishes)
        self.columns: u64 = columns
        self.generation: u64 = 0
        self.wanted: Table = Table()  # these two hold 1 + the exchange's answer
        self.own: Table = Table()
        self.effect_memory: Buffer = Buffer(sizeof(Effects))
        self.effects: pointer[Effects] = cast(pointer[Effects], self.effect_memory.data)
        self.events: u64 = 0
        self.examining: u64 = 0  # these two have a bit for each log
        self.missing: u64 = 0
        self.logs: pointer[Log]
        # Once glibc has freed a block this large, it keeps the memory of smaller ones for reuse,
        # which spares every batch its page faults. See M_MMAP_THRESHOLD in mallopt(3).
        np.empty(LARGE_BLOCK, np.uint8)
        self.batches: list[Batch] = [{} for _ in wishes]
        for number, each in enumerate(wishes):
            self.events |= each.events
            self.examining |= each.costs << number
            self.missing |= each.only_misses << number
            self.renew(number)

    @property
    def wants_effects(self) -> bool:
        return any(each.effects for each in self.wishes)

    def is_urgent(self) -> bool:
        return self.exchange.is_urgent()

    def review(self) -> None:
        """The exchange has changed its mind. Threads ask again from their next slice on."""
        self.generation += 1
        self.wanted.clear()

    def renew(self, number: u64) -> status:
        """With new arrays, since a probe may keep the old ones."""
        wishes, log = self.wishes[number], cython.address(self.logs[number])
        batch: Batch = {
            name: np.empty(CAPACITY, np.int64) for name in ("address", "size", "offset")
        }
        batch["place"] = np.empty(CAPACITY, np.uint32)
        if wishes.stack_pointers:
            batch["stack_pointer"] = np.empty(CAPACITY, np.int64)
        if wishes.words:
            batch["words"] = np.zeros((CAPACITY, WORDS), np.int64)
        if wishes.costs:
            batch["costs"] = np.zeros((self.columns, CAPACITY), np.int32)
        if wishes.effects:
            batch["effects"] = np.empty(CAPACITY + MOST_EFFECTS, EFFECT_DTYPE)
        self.batches[number] = batch
        log.count = log.effect_count = 0
        log.has_extras = wishes.stack_pointers or wishes.words or wishes.costs
        log.places = cast(p_u32, start_of(batch, "place"))
        log.addresses = cast(p_u64, start_of(batch, "address"))
        log.sizes = cast(p_u64, start_of(batch, "size"))
        log.offsets = cast(p_i64, start_of(batch, "offset"))
        log.stack_pointers = cast(p_u64, start_of(batch, "stack_pointer"))
        log.words = cast(p_u64, start_of(batch, "words"))
        log.costs = cast(p_i32, start_of(batch, "costs"))
        log.effects = cast(pointer[Effect], start_of(batch, "effects"))
        return 0

    def flush(self, number: u64) -> status:
        log, batch = self.logs[number], self.batches[number]
        if not log.count:
            return 0
        self.renew(number)
        for name, column in batch.items():
            count = log.effect_count if name == "effects" else log.count
            batch[name] = column[:, :count] if name == "costs" else column[:count]
        self.exchange.deliver(number, batch)
        return 0

    def wants(self, object: u64) -> cython.bint:
        if not look_up(self.wanted, object + 1):
            with cython.gil:
                self.wanted.put(object + 1, 1 + self.exchange.wants(object))
        return look_up(self.wanted, object + 1) - 1

    def is_own(self, site: u64) -> cython.bint:
        if not look_up(self.own, site):
            with cython.gil:
                self.own.put(site, 1 + self.exchange.is_own(site))
        return look_up(self.own, site) - 1


@cython.cfunc
def start_of(batch: Batch, name: str) -> cython.p_void:
    if name not in batch:
        return cast(cython.p_void, NULL)
    return cast(cython.p_void, cast(u64, batch[name].ctypes.data))
