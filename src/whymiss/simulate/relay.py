# cython: infer_types=True
"""Takes batches of work from the simulator's thread to their server, on a second thread if it pays.

Batches are served in order, by whichever thread holds the mutex, so no count depends on the helper.
It leaves when it is mostly idle. The sender keeps a balance of the time that the helper has saved
and cost it, and works alone while that is negative, as it will be on a host with no CPU to spare.
"""

from __future__ import annotations

import _thread
import contextlib
import os

import cython
from cython import NULL, cast
from cython.cimports.whymiss.simulate.native import i64, rarely, status, u64
from cython.cimports.whymiss.simulate.threads import (
    Mutex,
    load_acquire,
    nanoseconds,
    pthread_mutex_init,
    pthread_mutex_lock,
    pthread_mutex_unlock,
    relax,
    store_release,
)

from whymiss.simulate.containers import Buffer

RING = cython.declare(cython.const[u64], 32)  # batches
# A sample's burst of drains is cheaper for the helper, whose caches have all that it takes.
GRACE = cython.declare(cython.const[u64], 20)

# The helper's states.
ABSENT = cython.declare(cython.const[u64], 0)
STARTING = cython.declare(cython.const[u64], 1)
PRESENT = cython.declare(cython.const[u64], 2)

# Without the helper a batch earns this part of its saving, which bounds what futile tries can cost.
ALLOWANCE = cython.declare(cython.const[i64], 50)

# The rest are in nanoseconds.
START_COST = cython.declare(cython.const[i64], 100_000)
FINISH_COST = cython.declare(cython.const[i64], 2000)  # there and back between the host's cores
MOST_BALANCE = cython.declare(cython.const[i64], 10_000_000)
MOST_DEBT = cython.declare(cython.const[i64], 500_000)  # or one preemption would cost a second
LONGEST_SPIN = cython.declare(cython.const[i64], 40_000)  # of the sender, for one batch
LONGEST_IDLE = cython.declare(cython.const[i64], 300_000)  # of the helper
IDLE_PER_BUSY = cython.declare(cython.const[i64], 4)


class Server:
    def serve(self, batch: cython.p_void) -> status:
        raise NotImplementedError

    def copy(self, batch: cython.p_void, place: cython.p_void) -> None:
        """As much of it as is in use."""


class Relay:
    """The sender fills `batch`, and then calls submit() or finish().

    `saving` is about how many nanoseconds a batch takes to serve.
    """

    def __init__(self, batch_size: u64, saving: i64) -> None:
        self.batch_size: u64 = batch_size
        self.saving: i64 = saving
        self.memory: Buffer = Buffer((1 + RING) * batch_size)
        self.batch: cython.p_void = cast(cython.p_void, self.memory.data)  # its copies follow
        self.server: cython.p_void = NULL  # of the batches that have been handed over
        self.has_cpus: cython.bint = len(os.sched_getaffinity(0)) > 1
        self.helper: u64 = ABSENT
        self.balance: i64 = 0
        self.grace: u64 = 0  # how many more finish()es the helper is to serve
        self.has_failed: cython.bint = False

        # These count batches.
        self.handed: u64 = 0
        self.ready: u64 = 0  # the same, where the helper looks for it
        self.served: u64 = 0
        self.confirmed: u64 = 0  # the same, when the sender last looked
        self.mutex: Mutex
        pthread_mutex_init(cython.address(self.mutex), NULL)

    def submit(self, server: Server) -> status:
        """For a batch whose outcome nobody needs yet."""
        helper = load_acquire(cython.address(self.helper))
        if helper == PRESENT and self.balance >= 0:
            if self.balance < MOST_BALANCE:
                self.balance += self.saving
            self.grace = GRACE
            return self.hand_over(server)
        self.grace = 0
        if self.balance < 2 * START_COST:
            self.balance += self.saving // ALLOWANCE
        elif helper == ABSENT and self.has_cpus:
            with cython.gil:
                self.start_helper()
        return self.finish(server)

    def finish(self, server: Server) -> status:
        """Returns once this batch and all before it have been served."""
        if self.grace and load_acquire(cython.address(self.helper)) == PRESENT:
            self.grace -= 1
        elif self.confirmed == self.handed:
            return server.serve(self.batch)
        self.balance -= FINISH_COST
        self.hand_over(server)
        return self.wait()

    def wait(self) -> status:
        """For all that were submitted."""
        return 0 if self.confirmed == self.handed else self.wait_for(self.handed)

    def catch_up(self) -> None:
        """As wait(), for Python code that is about to change what the server reads."""
        with cython.nogil:
            self.wait()

    def slot(self, number: u64) -> cython.p_void:
        return cast(cython.p_void, cast(u64, self.batch) + (1 + number % RING) * self.batch_size)

    def hand_over(self, server: Server) -> status:
        if self.server != cast(cython.p_void, server):
            self.server = cast(cython.p_void, server)
        server.copy(self.batch, self.slot(self.handed))
        self.handed += 1
        store_release(cython.address(self.ready), self.handed)
        if self.handed - self.confirmed == RING:
            self.wait_for(self.handed - RING * 3 // 4)
        return 0

    def wait_for(self, count: u64) -> status:
        """If the helper has gone or has lost its CPU, the sender takes over."""
        since = nanoseconds()
        while True:
            served = load_acquire(cython.address(self.served))
            if served >= count:
                break
            if served != self.confirmed:
                self.confirmed, since = served, nanoseconds()
            elif nanoseconds() - since > LONGEST_SPIN:
                self.serve_up_to(count)
                self.balance = max(self.balance - (nanoseconds() - since), -MOST_DEBT)
            relax()
        self.confirmed = count
        return 0

    def serve_up_to(self, count: u64) -> status:
        pthread_mutex_lock(cython.address(self.mutex))
        try:
            while self.served < count:
                if rarely(self.has_failed):
                    raise MemoryError
                self.has_failed = True  # unless it returns
                cast(Server, self.server).serve(self.slot(self.served))
                self.has_failed = False
                store_release(cython.address(self.served), self.served + 1)
        finally:
            pthread_mutex_unlock(cython.address(self.mutex))
        return 0

    def start_helper(self) -> status:
        """A threading.Thread would make the sender wait until it had started."""
        self.balance -= START_COST
        self.helper = STARTING
        try:
            _thread.start_new_thread(self.help, ())
        except RuntimeError:  # a limit on threads or memory
            self.helper, self.has_cpus = ABSENT, False
        return 0

    def help(self) -> None:
        """If memory runs out, the sender will find that when it takes over."""
        with contextlib.suppress(MemoryError), cython.nogil:
            self.serve_while_busy()

    def serve_while_busy(self) -> status:
        store_release(cython.address(self.helper), PRESENT)
        patience: i64 = LONGEST_IDLE
        then = nanoseconds()
        while patience > 0:
            served = load_acquire(cython.address(self.served))
            is_busy: cython.bint = load_acquire(cython.address(self.ready)) > served
            if is_busy:
                self.serve_up_to(served + 1)
            else:
                relax()
            now = nanoseconds()
            patience += (now - then) * (IDLE_PER_BUSY if is_busy else -1)
            patience, then = min(patience, LONGEST_IDLE), now
        store_release(cython.address(self.helper), ABSENT)
        return 0
