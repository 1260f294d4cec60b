from whymiss.simulate.native cimport i64, rarely, u64


cdef enum:
    MOST_WISHES = 64  # for one access, by all the prefetchers of a cache


cdef struct Wishes:  # the lines that one access has led to
    u64 trigger  # its own line
    u64 page_size
    u64 count
    u64 lines[MOST_WISHES]


cdef class Policy:
    cdef Policy next
    cdef Wishes* wishes
    cdef i64 line_size
    cdef u64 degree, distance
    cdef bint follows_sites
    cdef void train(self, u64 address, u64 site, bint missed) noexcept nogil


cdef inline bint is_in_page(Policy policy, u64 address) noexcept nogil:
    # In that of the access.
    return (address ^ policy.wishes.trigger) < policy.wishes.page_size


cdef inline void ask_for(Policy policy, u64 address) noexcept nogil:
    # Hardware does not know what lies beyond the page, so lines there are ignored.
    cdef Wishes* wishes = policy.wishes
    cdef u64 line = address & -policy.line_size
    if is_in_page(policy, line) and line != wishes.trigger and wishes.count < MOST_WISHES:
        wishes.lines[wishes.count] = line
        wishes.count += 1


cdef inline u64 run_ahead(Policy policy, u64 address, i64 stride, u64 lead) noexcept nogil:
    # Takes a run that was `lead` strides ahead one stride on. Returns its new, longer lead.
    if not rarely(lead != policy.distance):
        ask_for(policy, address + lead * stride)
        return lead
    cdef u64 steps, longer = min(lead + policy.degree, policy.distance)
    for steps in range(lead or 1, longer + 1):
        ask_for(policy, address + steps * stride)
    return longer
