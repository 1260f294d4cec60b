cimport cython

from whymiss.simulate.colouring cimport Colouring
from whymiss.simulate.containers cimport Buffer
from whymiss.simulate.native cimport GOLDEN, PHYSICAL_LIMIT, REGION_SHIFT, fold, p_u64, rarely, region_of, u64
from whymiss.simulate.numa cimport Memory
from whymiss.simulate.threads cimport load_acquire


@cython.final
cdef class Frames:
    cdef Memory memory
    cdef readonly Colouring colouring
    cdef readonly Buffer region_memory
    cdef Buffer origin_memory
    cdef p_u64 regions, origins
    cdef u64 mask
    cdef bint has_huge
    cdef void learn(self, u64 key) noexcept nogil
    cdef void note(self, u64 key) noexcept nogil
    cdef u64 key_of(self, u64 address) noexcept nogil


cdef inline bint is_huge(Frames frames, u64 key) noexcept nogil:
    if frames.regions == NULL:
        return False
    if rarely(frames.regions[region_of(key)] >> 1 != key >> REGION_SHIFT):
        frames.learn(key)
    return frames.regions[region_of(key)] & 1


cdef inline bint was_huge(Frames frames, u64 key) noexcept nogil:
    # For a page that has been used. It writes nothing, so it may run beside is_huge().
    cdef u64 region = load_acquire(frames.regions + region_of(key))
    return frames.memory.is_huge(key) if rarely(region >> 1 != key >> REGION_SHIFT) else region & 1


cdef inline u64 physical(Frames frames, u64 key) noexcept nogil:
    # Shuffles the bits in the mask. Each step can be undone, so no two pages get the same frame.
    cdef u64 address = fold(key), mask = frames.mask, frame
    if not mask:
        return address if frames.colouring is None else frames.colouring.physical(key)
    if frames.has_huge and was_huge(frames, key):  # they have half of physical memory
        address, mask = address | PHYSICAL_LIMIT, mask >> REGION_SHIFT << REGION_SHIFT
    frame = (address & mask) * GOLDEN & mask
    frame = ((frame ^ frame >> 15) & mask) * GOLDEN & mask
    return (frame ^ frame >> 15) & mask | address & ~mask
