"""How followed processes wake whymiss, and how they learn that it has gone."""

import ctypes

from whymiss.capture import layout
from whymiss.capture.shared_memory import SharedFile, libc, wait, wake

PTHREAD_PROCESS_SHARED = PTHREAD_MUTEX_ROBUST = 1
SPINS = 1000  # some tens of microseconds, in which the next request often comes


class Doorbell:
    """To be made and closed by the same thread."""

    def __init__(self) -> None:
        self.file = SharedFile("whymiss-doorbell", ctypes.sizeof(layout.Doorbell))
        self._shared = layout.Doorbell.from_buffer(self.file.view)
        self._futex = self.file.address + layout.Doorbell.rings.offset
        attributes = (ctypes.c_long * 1)()
        libc.pthread_mutexattr_init(attributes)
        libc.pthread_mutexattr_setpshared(attributes, PTHREAD_PROCESS_SHARED)
        libc.pthread_mutexattr_setrobust(attributes, PTHREAD_MUTEX_ROBUST)
        libc.pthread_mutex_init(self._shared.lifeline, attributes)
        libc.pthread_mutex_lock(self._shared.lifeline)

    def close(self) -> None:
        libc.pthread_mutex_unlock(self._shared.lifeline)
        self.file.close()

    @property
    def rings(self) -> int:
        return int(self._shared.rings)

    @property
    def is_held(self) -> bool:
        return bool(self._shared.is_held)

    @is_held.setter
    def is_held(self, is_held: bool) -> None:
        self._shared.is_held = is_held

    def ring(self) -> None:
        self._shared.rings += 1
        wake(self._futex)

    def wait(self, rings_seen: int, seconds: float) -> None:
        shared = self._shared
        for _ in range(SPINS):
            if shared.rings != rings_seen:
                return
        shared.asleep = True
        wait(self._futex, rings_seen, seconds)
        shared.asleep = False
