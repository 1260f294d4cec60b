"""Events that are open on every thread and CPU, and the rings that they write to."""

import fcntl
import os
import select
from collections.abc import Sequence
from contextlib import suppress

from whymiss.kernel.cpus import online_cpus
from whymiss.sampling import abi
from whymiss.sampling.abi import Read
from whymiss.sampling.plan import Planned
from whymiss.sampling.records import LOST, WORD
from whymiss.sampling.ring import NoRoom, Ring
from whymiss.sampling.targets import Targets


class Tap:
    """An inherited event can have a ring only if it is bound to a CPU, so each CPU has one."""

    def __init__(self, planned: Sequence[Planned], targets: Targets, ring_size: int) -> None:
        self._planned, self._targets, self._ring_size = planned, targets, ring_size
        self._rings: dict[int, tuple[int, Ring]] = {}  # by CPU, with the owner's descriptor
        self._descriptors: list[list[int]] = [[] for _ in planned]
        self._running: set[int] = set()  # trackers whose thread, or an heir of it, lives
        self._cpus = [[cpu for cpu in online_cpus() if each.spec.runs_on(cpu)] for each in planned]
        self._poll, self._alarm = select.epoll(), os.eventfd(0)
        try:
            self._poll.register(self._alarm, select.EPOLLIN)
            targets.attach(self._open_thread, self._forget)
        except BaseException:
            self.close()
            raise

    @property
    def is_running(self) -> bool:
        return bool(self._running)

    def ids(self) -> list[list[int]]:
        """For each event, the ids that its records may have."""
        return [
            [WORD.unpack(fcntl.ioctl(each, abi.GET_ID, bytes(8)))[0] for each in descriptors]
            for descriptors in self._descriptors
        ]

    def wait(self, timeout: float) -> None:
        """Until a ring is a quarter full, a thread has ended or `wake` is called."""
        for descriptor, happened in self._poll.poll(timeout):
            if happened & select.EPOLLHUP:
                self._poll.unregister(descriptor)
                self._running.discard(descriptor)

    def wake(self) -> None:
        os.eventfd_write(self._alarm, 1)

    def read(self) -> bytes:
        """All heads are taken first, so that no ring is read much further in time than another."""
        heads = [(ring, ring.head()) for _, ring in self._rings.values()]
        return b"".join(ring.read(head) for ring, head in heads)

    def lost(self) -> int:
        """In all; 0 before Linux 6.0. A ring tells of a loss only when a record fits again."""
        if not self._planned[-1].attr.read_format & Read.LOST:
            return 0
        return sum(LOST.unpack(os.read(d, 16))[1] for each in self._descriptors for d in each)

    def close(self) -> None:
        self._forget()
        self._targets.close()
        self._poll.close()
        os.close(self._alarm)

    def _open_thread(self, thread: int) -> None:
        for cpu in self._cpus[-1]:
            tracker = self._open(len(self._planned) - 1, thread, cpu)
            self._poll.register(tracker, select.EPOLLIN)
            self._running.add(tracker)
            previous = -1
            for index, each in enumerate(self._planned[:-1]):
                if cpu in self._cpus[index]:
                    previous = self._open(index, thread, cpu, previous if each.is_member else -1)

    def _open(self, index: int, thread: int, cpu: int, leader: int = -1) -> int:
        planned = self._planned[index]
        attr = planned.attr.but(inherit=thread != -1, watermark=1)
        attr.wakeup_watermark = self._ring_size // 4
        descriptor = self._targets.open(planned.spec.name, attr, thread, cpu, leader)
        self._descriptors[index].append(descriptor)
        if cpu in self._rings:
            fcntl.ioctl(descriptor, abi.SET_OUTPUT, self._rings[cpu][0])
            return descriptor
        try:
            self._rings[cpu] = descriptor, Ring(descriptor, self._ring_size)
        except OSError:
            raise NoRoom(self._ring_size) from None
        return descriptor

    def _forget(self) -> None:
        while self._rings:
            self._rings.popitem()[1][1].close()
        while self._running:
            with suppress(OSError):
                self._poll.unregister(self._running.pop())
        self._descriptors = [[] for _ in self._planned]
