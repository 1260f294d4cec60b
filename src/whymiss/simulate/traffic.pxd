cimport cython

from whymiss.simulate.containers cimport Sparse
from whymiss.simulate.histogram cimport Bin, Bins, Histogram
from whymiss.simulate.native cimport rarely, status, u16, u32, u64
from whymiss.simulate.paging cimport Page, PageTable

cdef enum:
    READ, WRITE

cdef enum:
    METER_SHIFT = 12
    SLOT_SHIFT = 6  # a meter has 64 slots

cdef struct Meter:  # one node's traffic to 4 KiB that is not yet in the books
    u64 slots[2]  # a bit for each that was read, and written
    u32 counts[2]
    u32 object  # of the last read
    u16 phase
    u16 flags  # 0 while closed

cdef enum:  # a meter's flags
    OPEN = 1
    REMOTE = 2
    SHARED = 4

cdef enum:
    TRAIL_BITS = 9

cdef struct Trail:  # where a thread's last traffic to an object was counted
    u64 who
    u64 leaf  # of meters, with their node and address space
    Meter* meters
    u64* ends  # of its range
    u64 phase


@cython.final
cdef class Books:
    cdef readonly Bins node_traffic, ranges, first_touches
    cdef readonly Histogram page_traffic, sections
    cdef u64 section_shift


@cython.final
cdef class Traffic:
    cdef Books books
    cdef readonly PageTable table
    cdef readonly u64 process
    cdef Sparse meters
    cdef u64 nodes, phase, when
    cdef Meter* open(
        self, u64 address, u64 node, u64 thread, u64 site, u64 object
    ) except NULL nogil
    cdef status touch(self, u64 address, Page* touch) except -1 nogil
    cdef status share(self, u64 address, Page* page) except -1 nogil
    cdef status write_back(self, u64 address, u64 node) except -1 nogil
    cdef status close(self, u64 address, u64 node) except -1 nogil
    cdef status spread(self, Meter* meter, u64 address, Bin* series) except -1 nogil


cdef inline u64 meter_number(u64 address, u64 node) noexcept nogil:
    return (node << 48 | address) >> METER_SHIFT


cdef inline u64 slot_bit(u64 address) noexcept nogil:
    return 1ULL << (address >> SLOT_SHIFT) % 64


cdef inline bint takes(
    Meter* meter, u64 phase, u64 direction, u64 address, u64 object
) noexcept nogil:
    # A shared page's meter counts each slot once and one object, so that its sections are exact.
    if rarely(not meter.flags or meter.phase != phase):
        return False
    if rarely(meter.flags & SHARED):
        return meter.object == object and not meter.slots[direction] & slot_bit(address)
    return not rarely(meter.counts[direction] == 0xFFFFFFFFU)


cdef inline void tick(Meter* meter, u64 direction, u64 address) noexcept nogil:
    meter.slots[direction] |= slot_bit(address)
    meter.counts[direction] += 1
