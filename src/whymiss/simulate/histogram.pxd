cimport cython

from whymiss.simulate.containers cimport Buffer
from whymiss.simulate.native cimport GOLDEN, rarely, status, u64

cdef enum:
    NO_PHASE = 0xFFFF  # placement.OTHER_PHASES
    SHIFT_MASK = 63

cdef struct Bin:
    u64 when  # (process + 1) << 32 | phase
    u64 who
    u64 where
    u64 values[2]


@cython.final
cdef class Bins:
    cdef Buffer memory
    cdef Bin* slots
    cdef u64 shift, count, limit
    cdef Bin* insert(self, u64 when, u64 who, u64 where) except NULL nogil
    cdef status resize(self, u64 shift) except -1 with gil


@cython.final
cdef class Histogram:
    cdef Bins series, bins
    cdef u64 limit
    cdef u64 shift(self, Bin* series) noexcept nogil
    cdef status add(self, Bin* series, u64 address, u64 reads, u64 writes) except -1 nogil
    cdef status count(self, Bin* series, u64 address, u64 reads, u64 writes) except -1 nogil
    cdef status fold(self) except -1 with gil


cdef inline Bin* slot_for(Bins bins, u64 when, u64 who, u64 where) noexcept nogil:
    # The slot that holds the key, or the empty one where it would go.
    cdef u64 mixed = (when * GOLDEN ^ who) * GOLDEN ^ where
    cdef u64 index = (mixed ^ mixed >> 29) * GOLDEN >> bins.shift
    cdef Bin* slot = bins.slots + index
    while rarely(slot.who != who or slot.when != when or slot.where != where) and slot.when:
        index = (index + 1) & (~0ULL >> bins.shift)
        slot = bins.slots + index
    return slot


cdef inline Bin* bin_for(Bins bins, u64 when, u64 who, u64 where) except NULL nogil:
    cdef Bin* slot = slot_for(bins, when, who, where)
    return slot if slot.when else bins.insert(when, who, where)
