# distutils: extra_compile_args = -fno-tree-slp-vectorize
# (A wide load of two fields that were just stored one by one stalls the processor.)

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
ctypedef u64** pp_u64
ctypedef void** pp_void
ctypedef int status  # 0, or -1 with an exception set

cdef extern from "intrinsics.h" nogil:
    u64 lowest_bit(u64 word)
    u64 highest_bit(u64 word)
    u64 count_bits(u64 word)
    bint rarely(bint condition)
    void* opaque(void* pointer)
    u64 equal_lanes(const u16* lanes, u16 value)
    u64 least_stamp(const u64* stamps, u64 count)
    i64 index_of(const u64* tags, u64 count, u64 tag)
    void prefetch(const void* pointer)

cdef extern from "<sys/mman.h>":
    const int MREMAP_MAYMOVE

cdef extern from *:
    const u64 GOLDEN "0x9E3779B97F4A7C15ull"  # 2^64 / phi: its multiples are spread evenly
    const u64 ADDRESS_LIMIT "(1ull << 48)"
    const u64 PHYSICAL_LIMIT "(1ull << 41)"  # for pages of each size
    const u64 TICK "8192ull"  # between accesses; least_stamp() allows one stamp between them

cdef enum:  # records.Kind
    LOAD, STORE, MODIFY, CALL, RETURN, STREAM, PREFETCH, ENTER
    LANES, MASKED, PACKED, STRING, ALLOCATE, FREE, REPEAT, CONTROL
    KINDS  # a tag is operand x KINDS + kind

cdef enum:
    MAX_REPEATED = 32  # as in records.py
    ONE_STORE = 1 << 16  # in a slot's weight

cdef enum:  # sites.SiteFlag
    STACK_POINTER = 1
    FRAME_POINTER = 2
    CHARGE_CALLER = 4

# A row's costs start with these. The misses of each TLB follow, and then the costs of each cache.
cdef enum:
    DELAY  # beyond L1 hits
    NUMBER  # the row's own
    LOCAL_DRAM, REMOTE_DRAM, FALSE_SHARING, TRUE_SHARING
cdef enum:
    MISSES, COLD, COHERENCE, SAMPLED, SAMPLED_CONFLICTS
    CACHE_COSTS

# The hot loops are compiled once for each of these, so that a process pays only for what it has.
cdef enum:
    SMALL_PAGES  # on one core
    ANY_PAGES  # on one core
    SEVERAL_CORES

cdef enum:
    FOLD_SHIFT = 28
    REGION_SHIFT = 21  # a region is one huge page, or has none
    REGIONS = 1 << 13  # whose page size is kept at hand, each as its number x 2 + is huge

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

cdef enum:
    SMALL_BITS = 10
    SMALL_BLOCK = 1 << SMALL_BITS  # heap blocks below this size are small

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

cdef enum:
    PATH_LENGTH = 16  # enough to climb out of an unoptimised C++ or Rust container

cdef struct Path:  # to an allocation
    u32 calls[PATH_LENGTH]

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

cdef struct Row:  # in one host cache line
    u64 key  # its site, caller, object and kind of offsets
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
    p_u8 marks  # the front's dirty flags of lines if the site stores, else the unused ones of pages
    u32 tag  # of the site's records, if they are plain loads, stores or modifies
    u32 weight  # loads | stores << 16
    u32 row  # where its row's costs start
    u16 guard
    u16 fit  # offsets in a line below this one may take the short path

cdef struct Binding:  # the rest of what a site remembers; addresses are less the guard
    u64 start
    u64 size
    u64 base
    u32 row
    u32 small_object  # 0 unless the range is a small heap block

cdef struct Stream:  # one access of a strided loop
    u64 address  # in the next iteration
    i64 stride
    u64 reciprocal  # of the stride's size
    u32 fit  # these four are its slot's
    u32 stores
    p_u8 marks
    u32 row
    u32 tag

cdef struct Runner:  # a thread in a race
    u64 clock
    u64 number
    u64 slice  # accesses
    void* thread

cdef enum:
    MAX_LEVELS = 8  # as in description.py

cdef struct Context:  # what a core needs of the thread that runs on it
    Totals* totals
    pp_u64 costs
    Row** rows
    u64 thread
    u64 node
    void* directory  # of its address space
    u64 core  # its number there
    void* seen[2 * MAX_LEVELS]  # a Sparse of lines for each of Core.caches()

cdef struct CacheCosts:  # of a row
    u64 counts[MAX_LEVELS * CACHE_COSTS]

cdef struct Use:  # one access, as Sharing wants it
    u64 key
    u64 start  # of its block
    u32 process
    u32 thread
    u32 site
    u32 object

cdef struct Line:  # one that a core has lost to another's write
    Use last_write
    u32 writer  # a core
    u32 losses  # the first of a list
    u32 heat  # its contended misses
    u32 credit  # how many more of its accesses are to be listed

cdef struct Loss:  # of a line, by one core
    u64 changed  # the bytes that others wrote meanwhile
    u64 barriers  # passed when it was lost
    u32 core
    u32 next
    u32 thread  # these describe the miss that brought it back
    u32 row
    u32 user
    u8 is_contended
    u8 is_back

cdef struct User:  # of a shared line; results.SHARING
    i64 process
    i64 address
    i64 kind
    i64 thread
    i64 site
    i64 object
    i64 block_start
    i64 offset
    i64 loads
    i64 stores
    i64 false_sharing_misses
    i64 true_sharing_misses

cdef struct Sighting:  # the latest samples of a line, all from one core
    u64 line
    u64 start  # of the block
    u64 touched  # bytes, since the last barrier
    u64 written
    u64 barriers
    u64 round  # the last that had it
    u32 rounds
    u32 core

cdef struct Shadowed:
    u64 line
    u64 used
    u32 way
    u32 next

cdef enum:
    HINTS = 1 << 13
    PAGE_HINTS = 1 << 10
    FRONT_WAYS = 1 << 12
    PADDING = 320  # ways that find() may read past the end; also staggers arrays in the host's L1

cdef struct Ways:  # of a first cache or TLB, numbered through all its sets
    u64 tags[FRONT_WAYS + PADDING]  # 0 if empty
    u64 used[FRONT_WAYS + PADDING]  # the time of the last use
    u16 prints[FRONT_WAYS + PADDING]  # a hash of each tag
    u8 dirty[FRONT_WAYS + PADDING]
    u64 per_set
    u64 set_mask

cdef struct Miss:  # of the first cache or TLB, waiting for the levels below
    u64 key
    u64 written  # the dirty line that made way, or 0
    u32 row
    u16 kind  # for a TLB, the page's shift
    u16 detail  # a non-temporal store's size, or else 1 + the shadow's verdict

cdef struct Request:  # to a lower cache
    u64 key
    u64 address  # physical
    p_u32 lanes  # of its set there
    u32 row
    u16 kind
    u16 detail  # a non-temporal store's size, or else a bit for each level whose shadow judged it

# Hears of an access that missed the first cache, or was the first to use a prefetched line there.
ctypedef void (*Trainer)(void* core, u64 key, u64 way, u64 row, bint missed) noexcept nogil

cdef struct Front:  # all that the hot loop needs of a core, within reach of one register
    u16 hints[HINTS]
    u16 page_ways[FRONT_WAYS]
    u16 page_hints[PAGE_HINTS]
    Ways lines
    Ways pages
    u64 page_size  # of a small page
    u64 page_shift
    Miss* misses
    Miss* miss  # the next to be written
    Miss* miss_limit
    Miss* page_misses
    Miss* page_miss
    Miss* page_miss_limit
    p_u64 regions  # NULL if there are no huge pages
    Trainer train  # NULL if the first cache has no prefetchers
    void* core
    u64 page_sizes[FRONT_WAYS + 8]
    u64 traps[2 * FRONT_WAYS]  # by line: the bytes whose loads, then stores, coherence must see
    u8 unused[FRONT_WAYS]  # by line: whether it was prefetched and has yet to be used


cdef inline bint divides(u64 reciprocal, u64 distance) noexcept nogil:
    # With reciprocal = ceil(2^64 / step); exact while distance x step < 2^64.
    return distance * reciprocal <= reciprocal - 1


cdef inline u64 fold(u64 key) noexcept nogil:
    # Lays each TiB of each address space somewhere in physical memory, keeping its low 28 bits.
    return (key + ((key >> 40) * GOLDEN >> 50 << FOLD_SHIFT)) % PHYSICAL_LIMIT


cdef inline u64 region_of(u64 key) noexcept nogil:
    return key >> REGION_SHIFT & REGIONS - 1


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
