# cython: infer_types=True
"""The memory controllers of all nodes, and the banks behind them.

Rows stay open until another is wanted or a refresh is due. A channel transfers its reads in the
order of their arrival, while its banks open their rows side by side. Writes are gathered, and go
out together once the queue is full. So each request is timed as it comes, and no cycle is stepped.
"""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython import cast, pointer, sizeof
from cython.cimports.whymiss.simulate.bus.accounts import Account, Transfer, enter, number_of
from cython.cimports.whymiss.simulate.bus.controller import (
    IN_FLIGHT,
    Bank,
    Channel,
    Clocks,
    Group,
    Job,
    Rank,
)
from cython.cimports.whymiss.simulate.histogram import bin_for
from cython.cimports.whymiss.simulate.native import i64, p_u32, p_u64, rarely, status, u64
from msgspec.structs import astuple
from numpy.typing import NDArray

from whymiss.machine.dram import Dram, apply_masks
from whymiss.simulate.bus.accounts import Accounts
from whymiss.simulate.bus.requests import REQUEST, Cause
from whymiss.simulate.bus.usage import Usage, gather_usage
from whymiss.simulate.containers import Buffer

# XOR is linear, so the functions of an address are those of each of its quarters, combined.
TABLES = cython.declare(cython.const[u64], 4)
TABLE_BITS = cython.declare(cython.const[u64], 12)
ENTRIES = cython.declare(cython.const[u64], 1 << 12)
FIRST_BIT = cython.declare(cython.const[u64], 6)  # those below are within a burst
LATEST = 1 << 62


class Controller:
    """Times are in cycles of the DRAM's clock."""

    def __init__(self, dram: Dram, nodes: int = 1) -> None:
        self.dram, self.nodes = dram, nodes
        self.accounts: Accounts = Accounts()
        self.account: pointer[Account] = self.accounts.accounts  # of the latest request
        self.now = 0  # when that arrived
        self.ends: p_u64  # of the last that serve() was given
        self.turn: u64 = 0
        self.clocks: Clocks
        for index, clocks in enumerate(astuple(dram.timing)[1:]):
            cast(p_u64, cython.address(self.clocks))[index] = clocks
        self.write_queue: u64 = dram.write_queue
        self.offset: u64 = dram.map.offset
        self.row_shift: u64 = dram.map.row

        # A bank's number leads to those of its group, rank and channel.
        self.group_shift: u64 = len(dram.map.bank)
        self.rank_shift: u64 = self.group_shift + len(dram.map.bank_group)
        self.channel_shift: u64 = len(dram.map.bank_masks)
        self.channel_count: u64 = nodes * dram.channels
        self.node_banks: u64 = dram.channels << self.channel_shift
        banks: u64 = self.channel_count << self.channel_shift
        self.memory: Buffer = Buffer(
            banks * (sizeof(Bank) + sizeof(Group) + sizeof(Rank) + sizeof(Channel))
            + self.channel_count * self.write_queue * sizeof(Job)
        )
        self.banks: pointer[Bank] = cast(pointer[Bank], self.memory.data)
        self.groups: pointer[Group] = cast(pointer[Group], self.banks + banks)
        self.ranks: pointer[Rank] = cast(pointer[Rank], self.groups + (banks >> self.group_shift))
        self.channels: pointer[Channel] = cast(
            pointer[Channel], self.ranks + (banks >> self.rank_shift)
        )
        self.writes: pointer[Job] = cast(pointer[Job], self.channels + self.channel_count)

        shifts = FIRST_BIT + TABLE_BITS * np.arange(TABLES, dtype=np.uint64)
        parts = np.arange(ENTRIES, dtype=np.uint64) << shifts[:, None]
        functions = apply_masks(dram.map.masks, parts)
        first_banks = np.arange(1 << len(dram.map.channel)) % dram.channels << self.channel_shift
        tables = [*functions.ravel().tolist(), *first_banks.tolist()]
        self.table_memory: Buffer = Buffer(4 * len(tables))
        self.functions: p_u32 = cast(p_u32, self.table_memory.data)
        self.first_banks: p_u32 = self.functions + TABLES * ENTRIES  # by the channel masks' number
        for index, entry in enumerate(tables):
            self.functions[index] = entry

    def serve(self, requests: NDArray[Any], is_timed: cython.bint = True) -> NDArray[np.int64]:
        """Takes an array of REQUEST, and returns when each one's burst ends.

        One that is out of order arrives with the one before. For a write that has only joined the
        queue, the time is that of its arrival. Requests that are not timed come as fast as they are
        served, with IN_FLIGHT of them under way.
        """
        requests = np.array(requests, REQUEST, ndmin=1)
        if len(requests) and (
            requests["node"].max() >= self.nodes
            or requests["cause"].max() >= len(Cause)
            or requests["time"].max() >= LATEST
            or requests["process"].max() == 0xFFFF_FFFF
        ):
            raise ValueError("a request's node, cause, time or process is out of range")
        ends = np.empty(len(requests), np.int64)
        source: u64 = requests.ctypes.data
        target: u64 = ends.ctypes.data
        count: u64 = len(requests)
        with cython.nogil:
            for index in range(count):
                request = cast(pointer[Transfer], source) + index
                if not is_timed:
                    request.time = self.ends[self.turn]
                cast(p_u64, target)[index] = self.ends[self.turn] = self.submit(request)
                self.turn = (self.turn + 1) % IN_FLIGHT
        return ends

    def usage(self, until: int = 0) -> Usage:
        """Writes out what is queued. The DRAM stays powered up to `until`, if that is later."""
        end: u64 = max(until, self.now)
        for number in range(self.channel_count):
            self.write_out(number, self.now)
            end = max(end, self.channels[number].free)
        active = 0
        for number in range(self.channel_count << self.channel_shift >> self.rank_shift):
            rank = self.ranks + number
            due = self.channels[number << self.rank_shift >> self.channel_shift].refresh
            active += rank.active + (open_cycles(rank, min(due, end)) if rank.opened else 0)
        size = (self.channel_count << self.channel_shift) * sizeof(Bank)
        banks = np.frombuffer(self.memory.read(size), np.int64).reshape(-1, sizeof(Bank) // 8)
        return gather_usage(self.dram, self.accounts, banks[:, 6], banks[:, 7], end, active)

    def submit(self, request: pointer[Transfer]) -> i64:
        address: u64 = request.physical - self.offset
        functions: u64 = functions_of(self.functions, address >> FIRST_BIT)
        job = cython.declare(Job)
        job.bank = functions & (cast(u64, 1) << self.channel_shift) - 1
        job.bank += self.first_banks[functions >> self.channel_shift]
        job.bank += request.node * self.node_banks
        job.time, job.row = max(request.time, self.now), (address >> self.row_shift) + 1
        job.account = number_of(self.accounts, request)
        self.account = enter(self.accounts, job.account, job.time)
        self.now = request.time = job.time
        if not request.cause & 1:
            return self.perform(cython.address(job), job.time, False)
        number: u64 = job.bank >> self.channel_shift
        channel = self.channels + number
        self.writes[number * self.write_queue + channel.queued] = job
        channel.queued += 1
        if channel.queued < self.write_queue:
            return job.time
        self.write_out(number, job.time)
        return channel.free

    def write_out(self, number: u64, time: u64) -> status:
        for index in range(self.channels[number].queued):
            self.perform(self.writes + number * self.write_queue + index, time, True)
        self.channels[number].queued = 0
        return 0

    def perform(self, job: pointer[Job], time: u64, is_write: cython.bint) -> i64:
        """Gives its commands, none before that time, and says when its burst ends."""
        clocks: pointer[Clocks] = cython.address(self.clocks)
        account = self.accounts.accounts + job.account
        bank, group = self.banks + job.bank, self.groups + (job.bank >> self.group_shift)
        rank = self.ranks + (job.bank >> self.rank_shift)
        channel = self.channels + (job.bank >> self.channel_shift)
        if rarely(max(time, channel.free) >= channel.refresh):
            self.refresh(job.bank >> self.channel_shift, max(time, channel.free))
        time = max(time, channel.awake)
        user: u64 = (account.process + 1) << 32 | account.thread
        if bank.epoch != channel.epoch or not bank.row:
            account.row_misses += 1
            bank.epoch, bank.row = channel.epoch, 0
            time = self.activate(job, time)
        elif bank.row == job.row:
            account.row_hits += 1
        else:
            self.blame(job, account, user)
            time = self.activate(job, max(time, bank.precharge) + clocks.rp)
        bank.user, bank.account = user, job.account
        bank.requests += 1

        time = max(time, channel.column, group.column)
        if not is_write:
            time = max(time, rank.read, group.read)
        driver: u64 = (job.bank >> self.rank_shift) * 2 + is_write + 1
        latency = clocks.cwl if is_write else clocks.cl
        gap: u64 = clocks.rtrs if driver != channel.driver else 0
        start = max(time + latency, channel.free + gap)
        time, end = start - latency, start + clocks.burst
        channel.column, group.column = time + clocks.ccd_s, time + clocks.ccd_l
        channel.free, channel.driver = end, driver
        bank.precharge = max(bank.precharge, end + clocks.wr if is_write else time + clocks.rtp)
        if is_write:
            rank.read, group.read = end + clocks.wtr_s, end + clocks.wtr_l
        account.latency += end - job.time
        return end

    def activate(self, job: pointer[Job], time: u64) -> u64:
        """Opens the row, and says when it can be used."""
        clocks: pointer[Clocks] = cython.address(self.clocks)
        rank = self.ranks + (job.bank >> self.rank_shift)
        bank, group = self.banks + job.bank, self.groups + (job.bank >> self.group_shift)
        oldest: u64 = rank.activations % 4
        time = max(time, rank.activate, group.activate, rank.window[oldest])
        rank.activate, group.activate = time + clocks.rrd_s, time + clocks.rrd_l
        rank.window[oldest] = time + clocks.faw
        rank.activations += 1
        rank.opened = rank.opened or time + 1
        bank.closed, bank.row, bank.precharge = bank.row, job.row, time + clocks.ras
        return time + clocks.rcd

    def blame(self, job: pointer[Job], account: pointer[Account], user: u64) -> status:
        bank = self.banks + job.bank
        is_foreign: cython.bint = (bank.user ^ user) >> 32 != 0
        bank.conflicts += 1
        account.row_conflicts += 1
        account.process_conflicts += is_foreign
        account.thread_conflicts += (bank.user != user) - is_foreign
        if bank.closed == job.row:
            account.reopened += 1
            bin_for(self.accounts.rivals, 1, job.account, bank.account).values[0] += 1
        return 0

    def refresh(self, number: u64, time: u64) -> None:
        """All ranks of a channel are refreshed at once, as soon as its bus is free."""
        channel, shift = self.channels + number, self.channel_shift - self.rank_shift
        for index in range(number << shift, (number + 1) << shift):
            rank = self.ranks + index
            if rank.opened:
                rank.active += open_cycles(rank, channel.refresh)
                rank.opened = 0
        channel.epoch = time // self.clocks.refi
        due = channel.epoch * self.clocks.refi
        channel.refresh = due + self.clocks.refi
        if channel.epoch:
            channel.awake = max(due, channel.free) + self.clocks.rfc


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def open_cycles(rank: pointer[Rank], until: u64) -> u64:
    return max(until, rank.opened - 1) - (rank.opened - 1)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def functions_of(tables: p_u32, burst: u64) -> u64:
    return (
        tables[burst % ENTRIES]
        ^ tables[ENTRIES + (burst >> TABLE_BITS) % ENTRIES]
        ^ tables[2 * ENTRIES + (burst >> 2 * TABLE_BITS) % ENTRIES]
        ^ tables[3 * ENTRIES + (burst >> 3 * TABLE_BITS) % ENTRIES]
    )
