cimport cython

from whymiss.simulate.bus.accounts cimport WALK, Transfer
from whymiss.simulate.bus.controller cimport Controller
from whymiss.simulate.bus.source cimport Source
from whymiss.simulate.containers cimport Buffer
from whymiss.simulate.native cimport Runner, i64, status, u64
from whymiss.simulate.relay cimport Relay, Server


cdef class Arbiter(Server):
    cdef readonly Relay relay
    cdef readonly Controller controller
    cdef object listener
    cdef set sources
    cdef Buffer runner_memory, batch_memory
    cdef Runner* runners
    cdef Transfer* batch
    cdef u64 count, backlog, batched
    cdef i64[WALK + 1] allowances
    @cython.final
    cdef i64 settle(
        self, Source source, Transfer* requests, u64 count, u64 cycles, bint may_lag
    ) except -1 nogil
    cdef status serve(self, void* batch) except -1 nogil
    @cython.final
    cdef status enlist(self, Source source) except -1 with gil
    @cython.final
    cdef status strike_leader(self) except -1 with gil
    @cython.final
    cdef status run(self, u64 patience) except -1 nogil
    @cython.final
    cdef inline status issue(self, Source source, u64 time) except -1 nogil
    @cython.final
    cdef status deliver(self) except -1 with gil
