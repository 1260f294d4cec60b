cimport cython

from whymiss.simulate.accessor cimport Accessor
from whymiss.simulate.ledger cimport Ledger
from whymiss.simulate.native cimport Record, status, u64
from whymiss.simulate.switchboard cimport Route
from whymiss.simulate.tap cimport Tap, Watch


@cython.final
cdef class Tapper:
    cdef Accessor accessor
    cdef Ledger ledger
    cdef Tap tap
    cdef bint has_caches
    cdef Record* run_plain(self, Record* record, Record* end) except NULL nogil
    cdef inline Record* run_gathered(self, Record* record, Record* end, u64 mode) except NULL nogil
    cdef inline Watch* run_watched(self, u64 site, Record* record, Record* end, u64 mode) except NULL nogil
    cdef status simulate(self, u64 site, u64 kind, u64 address, u64 size) except -1 nogil
    cdef status examine(self, Route* route, u64 site, u64 kind, u64 address, u64 size) except -1 nogil
