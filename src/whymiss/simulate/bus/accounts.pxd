cimport cython

from whymiss.simulate.containers cimport Buffer
from whymiss.simulate.histogram cimport Bins, slot_for
from whymiss.simulate.native cimport rarely, status, u16, u32, u64

cdef enum:  # requests.Cause
    DEMAND, WRITE_BACK, AHEAD, STREAMED, IO_READ, IO_WRITE, WALK

cdef enum:
    SLOTS = 256

cdef struct Transfer:  # requests.REQUEST
    u64 time
    u64 physical
    u64 address
    u32 process
    u32 thread
    u32 object
    u16 node
    u16 cause

cdef struct Account:  # accounts.ACCOUNT
    u64 process
    u64 thread
    u64 object
    u64 cause
    u64 row_hits
    u64 row_misses
    u64 row_conflicts
    u64 thread_conflicts
    u64 process_conflicts
    u64 reopened
    u64 latency
    u64 stall
    u32 requests[SLOTS]


@cython.final
cdef class Accounts:
    cdef Buffer memory
    cdef Account* accounts
    cdef Bins numbers, rivals
    cdef u64 count
    cdef readonly u64 shift
    cdef Account* open(self, Transfer* request) except NULL nogil
    cdef void coarsen(self) noexcept nogil


cdef inline u64 user_of(Transfer* request) noexcept nogil:
    return (<u64>request.process + 1) << 32 | request.thread


cdef inline Account* enter(Accounts books, Transfer* request) except NULL nogil:
    # Counts the request in its account, which may move when the next is entered.
    slot = slot_for(books.numbers, user_of(request), request.object, request.cause)
    cdef Account* account = books.accounts + slot.values[0] if slot.when else books.open(request)
    while rarely(request.time >> books.shift >= SLOTS):
        books.coarsen()
    account.requests[request.time >> books.shift] += 1
    return account
