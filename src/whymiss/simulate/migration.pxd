cimport cython

from whymiss.simulate.native cimport u64
from whymiss.simulate.numa cimport Memory
from whymiss.simulate.paging cimport Page, PageTable
from whymiss.simulate.space cimport AddressSpace
from whymiss.simulate.traffic cimport Traffic


@cython.final
cdef class Migrator:
    cdef Traffic traffic
    cdef PageTable table
    cdef bint is_bound(self, u64 address, Page* page) noexcept
