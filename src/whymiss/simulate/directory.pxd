cimport cython

from whymiss.simulate.containers cimport Buffer, Sparse, Table
from whymiss.simulate.core cimport Core
from whymiss.simulate.native cimport Line, Loss, p_u16, p_u32, pp_void, status, u64


# A line's cell is 0 until it is used, and then the number of the one core that has used it since it
# was last written, or SHARED with a bit for each such core.
cdef enum:
    SHARER_BITS = 14
    SHARED = 1 << SHARER_BITS
    TRACKED = 2 << SHARER_BITS  # its Line has something to say


cdef inline u64 sharer_bit(u64 core) noexcept nogil:
    return 1ULL << (core - 1) % SHARER_BITS


@cython.final
cdef class Directory:
    cdef bint is_active
    cdef u64 shift, line_size, core_count, line_count, loss_count, free_loss
    cdef Sparse cells
    cdef Table line_numbers
    cdef list core_list
    cdef Buffer core_memory, line_memory, loss_memory
    cdef pp_void cores
    cdef Loss* losses
    cdef u64 last_key, last_number
    cdef status inherit(self, Sparse seen, u64 line_size) except -1
    cdef p_u16 cell(self, u64 key) except NULL nogil
    cdef Line* track(self, u64 key) except NULL nogil
    cdef void make_room(self) noexcept nogil
    cdef p_u32 link(self, Line* line, u64 core) noexcept nogil
    cdef status add_loss(self, Line* line, u64 core, u64 barriers) except -1 nogil
    cdef void remove_loss(self, p_u32 link) noexcept nogil
    cdef void note_write(self, Line* line, u64 core, u64 touched) noexcept nogil
