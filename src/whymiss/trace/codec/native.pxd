# distutils: extra_compile_args = -fno-strict-aliasing -ftree-vectorize

# The structs and constants that the codec's stages share.
# typings/cython/cimports/whymiss/trace/codec/native.pyi repeats them for mypy.

from libc.stdint cimport int32_t

from whymiss.simulate.native cimport u8, u32, u64

ctypedef int32_t i32

cdef extern from "words.h" nogil:
    u64 load_word(const u8* unaligned)
    void store_word(u8* unaligned, u64 word)
    u64 size_in_bytes(u64 word)
    u64 equal_in_four(const u32* lanes, u32 value)
    bint kind_in_four(const void* records, u32 kind, u32 mask)
    u64 if_equal(u64 one, u64 other, u64 then, u64 otherwise)

cdef enum:
    MAX_REPEAT = 1 << 22  # the value of a REPEAT record, so that none stands for endless work
    MAX_COLUMN = 1 << 21  # bytes

cdef enum:  # A record's code is a mode plus the index of a successor, or plus NEW_TAG.
    NEW_TAG = 4
    SAME_STRIDE = 0
    SAME_OFFSET = 8
    NEW_STRIDE = 16

cdef struct History:  # of a site
    u32 successors[4]  # tags that have come next
    u64 value
    i32 stride  # from its value before
    i32 offset  # from the value of the record before

cdef struct Progression:  # one access of a strided loop
    u64 start
    u64 stride
    u32 tag

cdef packed struct Fold:  # so many bytes follow as they are, and then the pattern goes on
    u32 literals
    u32 period
    u32 length

cdef inline u64 load_bytes(const u8* unaligned, u64 size) noexcept nogil:  # but it reads a word
    return load_word(unaligned) & (<u64>1 << 4 * size << 4 * size) - 1

cdef inline u64 unzigzag(u64 zigzag) noexcept nogil:
    return zigzag >> 1 ^ -(zigzag & 1)
