cimport cython

from whymiss.simulate.containers cimport Buffer
from whymiss.simulate.layouts cimport Layouts
from whymiss.simulate.marks cimport Marks
from whymiss.simulate.native cimport Activity, Frame, Location, Site, Totals, p_u32, p_u64, status, u64


@cython.final
cdef class CallStack:
    cdef readonly u64 low, high
    cdef Layouts layouts
    cdef Buffer frame_memory, activity_memory, arrear_memory, guard_memory
    cdef Frame* frames
    cdef Activity* activities
    cdef Totals* arrears
    cdef p_u64 guards
    cdef u64 depth, capacity, functions
    cdef Totals totals
    cdef status resume(self, u64 functions) except -1
    cdef status call(self, u64 address, u64 site, Marks* marks) except -1 nogil
    cdef status call_into(self, u64 address, u64 site, u64 function, Marks* marks) except -1 nogil
    cdef status enter(self, u64 address, u64 function, Marks* marks) except -1 nogil
    cdef void leave(self, u64 address, Marks* marks) noexcept nogil
    cdef inline void unwind(self, u64 address, Marks* marks) noexcept nogil
    cdef inline status push(self, u64 height, u64 site) except -1 nogil
    cdef inline void activate(self, u64 function, Marks* marks) noexcept nogil
    cdef inline void pop(self, Marks* marks) noexcept nogil
    cdef inline void publish(self) noexcept nogil
    cdef void take_guards(self) noexcept nogil
    cdef u64 path(self, p_u32 calls, u64 limit) noexcept nogil
    cdef u64 caller(self, Site* sites) noexcept nogil
    cdef bint claims(self, Site* site, u64 address) except -1 nogil
    cdef u64 owner(self, u64 address) noexcept nogil
    cdef status locate(self, u64 index, u64 address, bint running, Location* found) except -1 nogil
    cdef inline u64 cfa(self, u64 index) noexcept nogil
