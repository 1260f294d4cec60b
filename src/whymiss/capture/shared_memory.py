"""Memory files that are handed to the runtime, and the futexes inside them."""

import ctypes
import mmap
import os

SYS_FUTEX = 202
FUTEX_WAIT, FUTEX_WAKE = 0, 1
MFD_CLOEXEC = 1

libc = ctypes.CDLL(None, use_errno=True)
_futex = libc["syscall"]
_futex.argtypes = [ctypes.c_long] * 4 + [ctypes.c_void_p]


class SharedFile:
    """It is unmapped when the last view of it goes."""

    def __init__(self, name: str, size: int) -> None:
        # Pythons that were built for glibc before 2.27, such as conda's, lack os.memfd_create.
        self.descriptor: int = libc.memfd_create(name.encode(), MFD_CLOEXEC)
        if self.descriptor < 0:
            raise OSError(code := ctypes.get_errno(), os.strerror(code))
        os.ftruncate(self.descriptor, size)
        self.mapping = mmap.mmap(self.descriptor, size)
        self.view = memoryview(self.mapping)
        self.address = ctypes.addressof(ctypes.c_char.from_buffer(self.view))

    @property
    def path(self) -> str:
        """For other processes. Programs close descriptors before they execute others."""
        return f"/proc/{os.getpid()}/fd/{self.descriptor}"

    def discard_from(self, offset: int) -> None:
        self.mapping.madvise(mmap.MADV_REMOVE, offset)

    def close(self) -> None:
        os.close(self.descriptor)


def wake(address: int) -> None:
    _futex(SYS_FUTEX, address, FUTEX_WAKE, 1, None)


def wait(address: int, seen: int, seconds: float) -> None:
    """Returns at once if the word at the address is no longer `seen`."""
    timeout = (ctypes.c_long * 2)(*divmod(int(seconds * 1e9), 10**9))
    _futex(SYS_FUTEX, address, FUTEX_WAIT, seen, timeout)
