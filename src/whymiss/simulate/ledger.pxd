cimport cython

from whymiss.simulate.containers cimport Buffer, Table
from whymiss.simulate.core cimport Core
from whymiss.simulate.native cimport Binding, Location, Row, Site, Slot, i64, p_u32, p_u64, status, u64
from whymiss.simulate.remap cimport Remap
from whymiss.simulate.space cimport AddressSpace
from whymiss.simulate.stack cimport CallStack


@cython.final
cdef class Ledger:
    cdef AddressSpace space
    cdef Remap remap
    cdef Core core
    cdef CallStack stack
    cdef Site* sites
    cdef Buffer slot_memory, binding_memory, hint_memory, row_memory, cost_memory, tags
    cdef Slot* slots
    cdef Binding* bindings
    cdef Row* rows
    cdef p_u64 costs
    cdef Table row_numbers
    cdef p_u32 row_hints
    cdef u64 site_count, site_mask, row_count, columns, line_size
    cdef bint is_remapped, writes_through
    cdef status resume(self, u64 site_count) except -1
    cdef bint hop(self, u64 site, u64 address) noexcept nogil
    cdef status bind(self, u64 site, u64 kind, u64 address) except -1 nogil
    cdef inline status move(self, u64 site, u64 kind, u64 address) except -1 nogil
    cdef u64 fit(self, u64 site) noexcept nogil
    cdef status heed_changes(self, u64 site, u64 address, u64 object) except -1 nogil
    cdef i64 add_row(self, u64 key, u64 site, u64 kind, u64 caller, Location* found) except -1 nogil
    cdef inline void settle(self, Slot* slot, Binding* binding) noexcept nogil
