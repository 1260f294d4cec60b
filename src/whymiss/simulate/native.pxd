# The types, constants and structs that the kernels share.
# typings/cython/cimports/whymiss/simulate/native.pyi repeats them for mypy.

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t

ctypedef int64_t i64
ctypedef uint8_t u8
ctypedef uint16_t u16
ctypedef uint32_t u32
ctypedef uint64_t u64
ctypedef u8* p_u8
ctypedef u16* p_u16
ctypedef u32* p_u32
ctypedef u64* p_u64
ctypedef int status  # 0, or -1 with an exception set

cdef extern from "intrinsics.h" nogil:
    u64 lowest_bit(u64)
    u64 highest_bit(u64)
    u64 count_bits(u64)
    bint rarely(bint)
    u64 equal_lanes(const u16*, u16)
    u64 least_stamp(const u64*, u64)

cdef extern from "<sys/mman.h>":
    const int MREMAP_MAYMOVE

cdef extern from *:
    const u64 GOLDEN "0x9E3779B97F4A7C15ull"  # 2^64 / phi: its multiples are spread evenly
    const u64 ADDRESS_LIMIT "(1ull << 48)"
    const u64 TICK "4096ull"  # between stamps; least_stamp() uses the bits below

cdef enum:  # records.Kind
    LOAD, STORE, MODIFY, CALL, RETURN, STREAM, PREFETCH, ENTER
    LANES, MASKED, PACKED, STRING, ALLOCATE, FREE, ARGUMENT, CONTROL

cdef enum:  # sites.SiteFlag
    STACK_POINTER = 1
    FRAME_POINTER = 2
    CHARGE_CALLER = 4

# A row's costs are its delay beyond L1 hits, then the misses of each TLB, then these per cache.
cdef enum:
    MISSES, COLD, SAMPLED, SAMPLED_CONFLICTS, CACHE_COLUMNS

# A site remembers the range of its last object relative to a guard word. Adding GOLDEN to the word
# throws all such ranges far from any address, so one compare checks both range and freshness.
cdef enum:
    MAP_GUARD = 0  # for placed extents
    TOP_GUARD = 1  # follows the innermost frame
    CALL_GUARD = 2  # for sites that charge their caller: moves at any call, return or other change
    FRAME_GUARD = 3  # the first of those for outer frames, by depth
    FRAME_GUARDS = 64
    BLOCK_GUARD = FRAME_GUARD + FRAME_GUARDS  # the first of those for heap blocks, by address
    BLOCK_GUARDS = 256
    GUARDS = BLOCK_GUARD + BLOCK_GUARDS

cdef enum:  # what a row's offsets are counted from
    FROM_OBJECT
    FROM_CFA  # the frame's variables are not known yet
    FROM_NOTHING

cdef packed struct Record:
    u64 value
    u32 tag

cdef struct Site:  # sites.SITE_DTYPE
    u16 size
    u16 flags
    u32 function

cdef struct Entry:
    u64 key
    u64 value

cdef struct Piece:  # the part of an extent that nothing covers
    u64 start
    u64 end
    u64 base  # the whole extent's start
    u64 size  # and size
    u64 object

cdef struct Block:
    u64 start
    u64 size
    u32 object
    u32 back  # in a cell of large blocks: how many cells back the one that covers it starts

cdef struct Usage:
    u64 bytes
    u64 blocks

cdef struct Location:  # what lies at an address
    u64 start  # the same holds from here
    u64 end  # to here, while the guard stays as it is
    u64 base
    u32 object
    u16 guard
    u16 offsets

cdef struct Totals:
    u64 loads
    u64 stores
    u64 l1_misses
    u64 llc_misses
    u64 tlb_misses
    i64 delay

cdef struct Frame:
    u64 height  # of the stack pointer at entry; see CallStack
    u32 site  # the call; 0 if the function was jumped to
    u32 function
    u64 outermost  # the index of the function's first live frame

cdef struct Activity:  # of one function in one thread
    Totals inclusive
    u64 outermost

cdef struct Layout:
    u64 first  # its variables, as pieces
    u64 count  # 0 until they are asked for
    u64 pushed
    u64 alignment
    u32 accesses
    u32 rest  # the object for what no variable covers

cdef struct Row:
    u64 count
    i64 low
    i64 high
    u64 step
    u64 reciprocal  # of the step; see divides()
    u32 site
    u32 caller
    u32 object
    u16 kind
    u16 offsets

cdef struct Slot:  # all that an L1 hit needs of its site, in one host cache line
    u64 first  # the lowest address on the row's grid of offsets, less the guard
    u64 reach  # distances from there below this one are already in the row
    u64 room  # and those below this one are in the same block
    u64 reciprocal
    u64 count  # accesses not yet added to the row
    p_u8 marks  # L1's dirty flags if the site stores, else a dummy
    u32 tag  # of the site's records, if they are plain loads, stores or modifies
    u32 weight  # loads | stores << 16
    u32 row
    u16 guard
    u16 fit  # offsets in a line below this one may take the short path

cdef struct Binding:  # the rest of what a site remembers; addresses are less the guard
    u64 start
    u64 size
    u64 base
    u64 key

cdef struct Shadowed:
    u64 line
    u64 used
    u32 way
    u32 next

cdef struct Shortcut:  # a core's first cache and TLB, as the short path sees them
    p_u16 hints  # HINTS ways of L1, then for each of its ways a way of the TLB
    p_u64 tags
    p_u64 used
    p_u64 page_tags
    p_u64 page_used
    u64 page_size


cdef inline bint divides(u64 reciprocal, u64 distance) noexcept nogil:
    # With reciprocal = ceil(2^64 / step); exact while distance x step < 2^64.
    return distance * reciprocal <= reciprocal - 1


cdef enum:
    HINTS = 1 << 13

cdef inline u64 hint_of(u64 key) noexcept nogil:
    # 1.618 hints a line: neighbours stay close, and powers of two apart do not collide.
    return (key >> 6) * (GOLDEN >> 13 | 1ULL << 51) >> 51


cdef inline Entry* probe(Entry* entries, u64 shift, u64 key) noexcept nogil:
    # The entry that holds the key, or the empty one where it would go.
    cdef u64 index = key * GOLDEN >> shift
    while entries[index].key != key and entries[index].key:
        index = (index + 1) & (~0ULL >> shift)
    return entries + index


cdef inline u64 search(Piece* pieces, u64 count, u64 address) noexcept nogil:
    # The index of the last piece that starts at or below the address.
    cdef u64 low = 0, half
    while count > 1:
        half = count >> 1
        low += half if pieces[low + half].start <= address else 0
        count -= half
    return low


cdef inline u64 block_guard(u64 start) noexcept nogil:
    return BLOCK_GUARD + (start * GOLDEN >> 32) % BLOCK_GUARDS
