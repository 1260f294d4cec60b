cimport cython

from whymiss.simulate.containers cimport Buffer, Table
from whymiss.simulate.ledger cimport Ledger
from whymiss.simulate.native cimport Record, i64, p_u64, rarely, status, u64
from whymiss.simulate.stack cimport CallStack
from whymiss.simulate.switchboard cimport Log, Route, Switchboard

cdef enum:  # records.Detail
    LOADED = 1
    STORED, STACK_POINTER, ARGUMENT, RESULT
    NO_FRAMES, CALLER, CALLEE, POOL_FREE
    BUFFER_READ, BUFFER_FILLED
    DETAILS = 16  # an operand is a number x DETAILS + a detail

cdef enum:
    MOST_LANES = 64

cdef struct Words:  # of the details of one kind
    u64 count
    u64 list[MOST_LANES]

cdef struct Watch:  # on one row
    Route first
    Route second  # for the store of a MODIFY
    u64 logs  # of both
    bint is_known
    bint has_offsets
    Log* only_log  # if gather() will do

cdef struct Visit:  # a call whose exit may be wanted
    u64 depth
    u64 function
    u64 stack_pointer


@cython.final
cdef class Tap:
    cdef Switchboard board
    cdef Ledger ledger
    cdef CallStack stack
    cdef object process, thread
    cdef Buffer watch_memory, route_memory, visit_memory, cost_memory
    cdef Watch* watches
    cdef Table route_numbers
    cdef Visit* visits
    cdef u64 generation, watch_count, visit_count, stack_pointer, lane, weights
    cdef Words details[RESULT + 1]
    cdef p_u64 costs
    cdef bint is_examining, follows_calls, has_details
    cdef status resume(self) except -1 nogil
    cdef bint take(self, Record* record) noexcept nogil
    cdef void forget(self) noexcept nogil
    cdef Watch* judge(self, u64 site) except NULL nogil
    cdef status ask(self, Route* route, u64 event, u64 site, u64 object, u64 function, bint is_streamed) except -1 with gil
    cdef Route* route(self, u64 event, u64 site, u64 object, u64 function) except NULL nogil
    cdef Record* gather(self, Record* record, Record* end, Log* log) noexcept nogil
    cdef status pass_on(self, Watch* watch, u64 site, u64 address, u64 size) except -1 nogil
    cdef inline status access(self, Route* route, u64 site, u64 address, u64 size) except -1 nogil
    cdef void open(self, u64 row) noexcept nogil
    cdef status close(self, u64 row, Route* route, u64 site, u64 address, u64 size) except -1 nogil
    cdef status heap(self, u64 event, u64 address) except -1 nogil
    cdef status follow(self, Record* record) except -1 nogil
    cdef status pass_call(self, u64 event, u64 site, Visit* visit) except -1 nogil
    cdef u64 calling_site(self, bint must_be_own) except? 0 nogil
    cdef inline status emit(self, Route* route, u64 logs, u64 address, u64 size, i64 offset) except -1 nogil
    cdef void add_extras(self, Log* log, u64 detail) noexcept nogil


cdef inline Watch* watch_of(Tap tap, u64 site) except NULL nogil:
    # On the row that the site is bound to.
    cdef u64 row = tap.ledger.bindings[site].row
    if rarely(row >= tap.watch_count or not tap.watches[row].is_known):
        return tap.judge(site)
    return tap.watches + row
