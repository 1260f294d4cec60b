cimport cython

from whymiss.simulate.bus.accounts cimport WALK, Transfer
from whymiss.simulate.bus.controller cimport Controller
from whymiss.simulate.bus.source cimport Source
from whymiss.simulate.containers cimport Buffer
from whymiss.simulate.native cimport Runner, i64, status, u64


@cython.final
cdef class Arbiter:
    cdef readonly Controller controller
    cdef object listener
    cdef set sources
    cdef Buffer runner_memory, batch_memory
    cdef Runner* runners
    cdef Transfer* batch
    cdef u64 count, backlog, batched
    cdef i64[WALK + 1] allowances
    cdef i64 settle(self, Source source, u64 cycles) except -1 nogil
    cdef status enlist(self, Source source) except -1 with gil
    cdef status strike_leader(self) except -1 with gil
    cdef status run(self, u64 patience) except -1 nogil
    cdef inline status serve(self, Source source, u64 time) except -1 nogil
    cdef status deliver(self) except -1 with gil
