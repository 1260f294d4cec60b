cimport cython

from whymiss.simulate.accessor cimport Accessor
from whymiss.simulate.ledger cimport Ledger
from whymiss.simulate.native cimport Record, status, u64
from whymiss.simulate.tapper cimport Tapper


@cython.final
cdef class Groups:
    cdef Accessor accessor
    cdef Ledger ledger
    cdef Tapper tapper
    cdef status run(self, Record* record) except -1 nogil
    cdef status run_lanes(self, Record* prefix) except -1 nogil
    cdef status access(self, u64 tag, u64 address, u64 size) except -1 nogil
    cdef status run_masked(self, Record* prefix) except -1 nogil
    cdef status run_string(self, Record* prefix) except -1 nogil
