# A set of the express engine's lower levels is a row of 32-bit lanes, most recently used first.

from whymiss.simulate.native cimport u32, u64


cdef extern from "lanes.h" nogil:
    u64 matching_lanes(const u32* lanes, u32 value, u64 mask)
    void shift_in(u32* lanes, u32 value, u64 until)
    void push_front(u32* lanes, u32 value, u64 until)

cdef extern from *:
    const u64 VALID "0x80000000ull"  # a lane is VALID | frame x 2 | DIRTY

cdef enum:
    DIRTY = 1
    FRAME = 4096
    BLOCK = 16  # lanes; a set has one block or two


cdef inline u64 lanes_for(u64 ways) noexcept nogil:
    return BLOCK if ways <= BLOCK else 2 * BLOCK


cdef inline u32 lane_of(u64 address) noexcept nogil:
    return VALID | address // FRAME * 2


cdef inline u64 address_of(u64 lane, u64 neighbour) noexcept nogil:
    # `neighbour` is any address of the same set.
    return (lane ^ VALID) // 2 * FRAME + neighbour % FRAME
