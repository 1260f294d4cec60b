from cython.cimports.whymiss.simulate.native import _Struct, p_u32, u16, u32, u64

from whymiss.simulate.bus.accounts import Accounts

DEMAND: int
WRITE_BACK: int
AHEAD: int
STREAMED: int
IO_READ: int
IO_WRITE: int
WALK: int
SLOTS: int

class Transfer(_Struct):
    time: u64
    physical: u64
    address: u64
    process: u32
    thread: u32
    object: u32
    node: u16
    cause: u16

class Account(_Struct):
    process: u64
    thread: u64
    object: u64
    cause: u64
    row_hits: u64
    row_misses: u64
    row_conflicts: u64
    thread_conflicts: u64
    process_conflicts: u64
    reopened: u64
    latency: u64
    stall: u64
    requests: p_u32

def user_of(request: Transfer) -> u64: ...
def number_of(books: Accounts, request: Transfer) -> u64: ...
def enter(books: Accounts, number: u64, time: u64) -> Account: ...
