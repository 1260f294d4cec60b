cimport cython

from whymiss.simulate.containers cimport Buffer
from whymiss.simulate.histogram cimport Bins, slot_for
from whymiss.simulate.native cimport i64, rarely, status, u16, u32, u64

cdef enum:  # requests.Cause
    DEMAND, WRITE_BACK, AHEAD, STREAMED, IO_READ, IO_WRITE, WALK

cdef enum:
    SLOTS = 256
    RECENT = 1024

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

cdef struct Recent:  # spares most requests the hashing
    u64 user
    u64 what  # the object and cause
    u64 number


@cython.final
cdef class Accounts:
    cdef Buffer memory
    cdef Account* accounts
    cdef Bins numbers, rivals
    cdef Recent[RECENT] recent
    cdef u64 count
    cdef readonly u64 shift
    cdef i64 open(self, Transfer* request) except -1 nogil
    cdef void coarsen(self) noexcept nogil


cdef inline u64 user_of(Transfer* request) noexcept nogil:
    return (<u64>request.process + 1) << 32 | request.thread


cdef inline i64 number_of(Accounts books, Transfer* request) except -1 nogil:
    # Of its account. All accounts may move.
    cdef u64 user = user_of(request), what = <u64>request.object << 3 | request.cause
    cdef Recent* recent = books.recent + (what + (<u64>request.thread << 5)) % RECENT
    if rarely(recent.user != user or recent.what != what):
        slot = slot_for(books.numbers, user, request.object, request.cause)
        recent.number = slot.values[0] if slot.when else books.open(request)
        recent.user, recent.what = user, what
    return recent.number


cdef inline Account* enter(Accounts books, u64 number, u64 time) noexcept nogil:
    while rarely(time >> books.shift >= SLOTS):
        books.coarsen()
    books.accounts[number].requests[time >> books.shift] += 1
    return books.accounts + number
