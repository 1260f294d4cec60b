# cython: infer_types=True
"""Counts requests by process, thread, object and cause, and over time."""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython import cast, pointer, sizeof
from cython.cimports.whymiss.simulate.bus.accounts import SLOTS, Account, Transfer, user_of
from cython.cimports.whymiss.simulate.histogram import bin_for
from cython.cimports.whymiss.simulate.native import i64, u64
from numpy.typing import NDArray

from whymiss.simulate.containers import Buffer
from whymiss.simulate.histogram import Bins

FIRST_SHIFT = cython.declare(cython.const[u64], 6)
OWNER = "process", "thread", "object", "cause"
COUNTS = (
    "row_hits",
    "row_misses",  # the bank had no row open
    "row_conflicts",  # it had another
    "thread_conflicts",  # of those: another thread of the process had last used that row
    "process_conflicts",  # or another process
    "reopened",  # the conflicts for the very row that the bank had closed last
    "latency",  # the sum, in the DRAM's cycles
    "stall",  # what that has held threads up
)
ACCOUNT = np.dtype([*((name, "<i8") for name in OWNER + COUNTS), ("requests", "<u4", SLOTS)])


class Accounts:
    """Time is divided into slots of 2 ** shift cycles."""

    def __init__(self) -> None:
        self.memory: Buffer = Buffer()
        self.accounts: pointer[Account] = cast(pointer[Account], self.memory.data)
        self.count = 0
        self.numbers: Bins = Bins()
        self.rivals: Bins = Bins()  # reopened rows, by the account and the one that displaced it
        self.shift = FIRST_SHIFT

    def open(self, request: pointer[Transfer]) -> i64:
        size = (self.count + 1) * sizeof(Account)
        self.accounts = cast(pointer[Account], self.memory.reserve(size))
        number = bin_for(self.numbers, user_of(request), request.object, request.cause)
        number.values[0] = self.count
        account = self.accounts + self.count
        account.process, account.thread = request.process, request.thread
        account.object, account.cause = request.object, request.cause
        self.count += 1
        return self.count - 1

    def coarsen(self) -> None:
        self.shift += 1
        for number in range(self.count):
            requests = self.accounts[number].requests
            for slot in range(cast(u64, SLOTS)):
                count: u64 = requests[slot]
                requests[slot] = 0
                requests[slot // 2] += count

    def read(self) -> NDArray[Any]:
        return np.frombuffer(self.memory.read(self.count * sizeof(Account)), ACCOUNT)

    def read_rivals(self) -> dict[str, NDArray[np.int64]]:
        _, account, rival, reopened, _ = self.rivals.read()
        return {"account": account, "rival": rival, "reopened": reopened}
