cimport cython

from whymiss.simulate.bus.accounts cimport Account, Accounts, Transfer
from whymiss.simulate.containers cimport Buffer
from whymiss.simulate.native cimport i64, p_u32, status, u32, u64
from whymiss.simulate.threads cimport Gap

cdef enum:
    IN_FLIGHT = 64

cdef struct Clocks:  # machine.dram.Timing
    u64 burst, cl, cwl, rcd, rp, ras, rtp, wr, ccd_s, ccd_l, rrd_s, rrd_l, wtr_s, wtr_l
    u64 faw, rtrs, rfc, refi

# In these, a command's name stands for the earliest time at which it may be given.
cdef struct Bank:
    u64 row  # the open one + 1, if it was opened in the channel's epoch
    u64 closed  # likewise, the one before
    u64 epoch
    u64 precharge
    u64 user  # the last; see user_of()
    u64 account  # likewise
    u64 requests
    u64 conflicts

cdef struct Group:
    u64 activate
    u64 column
    u64 read

cdef struct Rank:
    u64 activate
    u64 read
    u64 window[4]  # the fourth activation after each of the last four
    u64 activations
    u64 opened  # when it first opened a row in this epoch, + 1
    u64 active  # cycles with a row open, in earlier epochs

cdef struct Channel:
    u64 column
    u64 free  # its data bus
    u64 driver  # of the last burst: the rank x 2 + whether it was a write, + 1
    u64 epoch  # the refreshes so far
    u64 refresh  # when the next is due
    u64 awake  # when the last was over
    u64 queued  # writes

cdef struct Job:
    u64 time
    u64 row
    u32 bank  # numbered through all nodes
    u32 account


@cython.final
cdef class Controller:
    cdef Gap before
    cdef readonly object dram
    cdef readonly Accounts accounts
    cdef readonly u64 nodes, now
    cdef Clocks clocks
    cdef Buffer memory, table_memory
    cdef Channel* channels
    cdef Rank* ranks
    cdef Group* groups
    cdef Bank* banks
    cdef Job* writes
    cdef p_u32 functions, first_banks
    cdef u64 channel_count, node_banks, write_queue, offset, row_shift
    cdef u64 group_shift, rank_shift, channel_shift
    cdef u64[IN_FLIGHT] ends
    cdef u64 turn
    cdef Account* account
    cdef Gap after
    cdef i64 submit(self, Transfer* request) except -1 nogil
    cdef status write_out(self, u64 number, u64 time) except -1 nogil
    cdef inline i64 perform(self, Job* job, u64 time, bint is_write) except -1 nogil
    cdef inline u64 activate(self, Job* job, u64 time) noexcept nogil
    cdef inline status blame(self, Job* job, Account* account, u64 user) except -1 nogil
    cdef void refresh(self, u64 number, u64 time) noexcept nogil
