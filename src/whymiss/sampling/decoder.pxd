# distutils: extra_compile_args = -fno-strict-aliasing

cimport cython

from whymiss.simulate.native cimport i64, u8, u16, u32, u64


@cython.final
cdef class Layout:
    cdef u64 index, period, weight_mask, register_mask, interrupt_registers
    cdef u64 group_head, group_member, branch_head, branch_words
    cdef u64 before_ip, before_cpu, before_physical, before_page_size
    cdef u64 address_bits, latency_bits, source_bits, physical_bits, size_bits
    cdef bint ip, tid, time, address, cpu, has_period, read, is_group, callchain, raw, branches
    cdef bint registers, stack, keeps_stack, weight, data_source, physical, page_size


@cython.final
cdef class Decoder:
    cdef dict layouts, columns
    cdef list others
    cdef object memo, table
    cdef u32* slots
    cdef u32* context
    cdef u64 contexts
    cdef u64* recent
    cdef readonly list events
    cdef Layout first
    cdef u64 id_offset, count, capacity, expected, left
    cdef readonly u64 strays, records
    cdef u8* at
    cdef u8* end
    cdef u8* in_kernel
    cdef u16* event
    cdef u32* pid
    cdef u32* tid
    cdef u32* cpu
    cdef u32* latency
    cdef u64* time
    cdef u64* ip
    cdef u64* address
    cdef u64* period
    cdef u64* data_source
    cdef u64* registers
    cdef u64* physical
    cdef u64* page_size
    cdef u64 column(self, str name) except? 0
    cdef i64 split(self, u8* data, u64 size) except -1 nogil
    cdef void* layout_at_hand(self) except? NULL nogil
    cdef int sample(self, Layout layout, u64 misc) except -1 nogil
    cdef int keep_other(self, u8* record, u64 size) except -1 with gil
    cdef int keep_stack(self, u8* stack, u64 size) except -1 with gil
    cdef int recall(self, u64 id, u64* memo) except -1 with gil
    cdef int grow(self) except -1 with gil
    cdef u64 shared_context(self) noexcept nogil
    cdef bint is_like(self, u64 row, u64 other) noexcept nogil
    cdef int variable_fields(self, Layout layout) except -1 nogil
    cdef inline u64 word(self) noexcept nogil
    cdef inline void skip(self, u64 count, u64 size) noexcept nogil
