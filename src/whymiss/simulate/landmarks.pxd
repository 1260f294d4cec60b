cimport cython

from whymiss.simulate.containers cimport Buffer
from whymiss.simulate.native cimport Location, p_u16, p_u64, u64


cdef enum:
    LANDMARKS = 1 << 12
    COARSE_HINTS = 1 << 17  # by KiB
    FINE_HINTS = 1 << 13  # by 8 bytes, for where a KiB has several landmarks
    HINTS = COARSE_HINTS + FINE_HINTS


@cython.final
cdef class Landmarks:
    cdef Buffer memory, guard_memory
    cdef Location* places
    cdef p_u16 hints
    cdef p_u64 guards
    cdef void remember(self, u64 address, Location* found) noexcept nogil


cdef inline u64 coarse_hint(u64 address) noexcept nogil:
    return (address >> 10) % COARSE_HINTS


cdef inline u64 fine_hint(u64 address) noexcept nogil:
    return COARSE_HINTS + (address >> 3) % FINE_HINTS


cdef inline bint leads_to(Landmarks known, u64 hint, u64 address, Location* found) noexcept nogil:
    cdef Location* place = known.places + known.hints[hint]
    cdef u64 guard = known.guards[place.guard]
    found[0] = place[0]
    found.start, found.end, found.base = place.start + guard, place.end + guard, place.base + guard
    return address - found.start < found.end - found.start


cdef inline bint recall(Landmarks known, u64 address, Location* found) noexcept nogil:
    return leads_to(known, coarse_hint(address), address, found) or leads_to(
        known, fine_hint(address), address, found
    )
