cimport cython

from whymiss.simulate.coherence cimport Agent
from whymiss.simulate.containers cimport Buffer
from whymiss.simulate.core cimport Core
from whymiss.simulate.ledger cimport Ledger
from whymiss.simulate.native cimport Record, Stream, i64, status, u64
from whymiss.simulate.skipper cimport Skipper


@cython.final
cdef class Repeat:
    cdef Ledger ledger
    cdef Core core
    cdef Agent agent
    cdef Skipper skipper
    cdef Buffer memory
    cdef Stream* streams
    cdef Stream* end
    cdef Record* expansion
    cdef u64 remaining
    cdef bint has_caches
    cdef status begin(self, Record* record) except -1 nogil
    cdef Record* expand(self, u64 most) noexcept nogil
    cdef status run(self, u64 most) except -1 nogil
    cdef i64 trips_in_block(self, Stream* stream) except -1 nogil
    cdef inline status note_offset(self, Stream* stream, u64 address) except -1 nogil
    cdef status book(self, Stream* stream, u64 trips) except -1 nogil
    cdef inline status simulate(self, u64 trips, u64 mode) except -1 nogil
    cdef inline void skip(self, u64 trips) noexcept nogil
    cdef inline u64 skip_hits(self, u64 trips) noexcept nogil
    cdef i64 simulate_slowly(self, Stream* stream, u64 key, u64 now) except -1 nogil
