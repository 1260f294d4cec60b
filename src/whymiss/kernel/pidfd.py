"""Descriptors that become readable when a process ends, also where the kernel has none.

They came with Linux 5.3. A Python that was built on older headers lacks them on any kernel.
"""

import ctypes
import errno
import os
import select
import stat
import threading

SYS_PIDFD_SEND_SIGNAL, SYS_PIDFD_OPEN = 424, 434  # on every architecture
PID_LIMIT = 1 << 22  # no process has it
LOOK_EVERY = 10  # milliseconds
STATE, THREADS = 0, 17  # fields of /proc/PID/stat, counted from after the name

_syscall = ctypes.CDLL(None, use_errno=True)["syscall"]
_syscall.argtypes = [ctypes.c_long] * 5


def open_pidfd(pid: int) -> int:
    """As os.pidfd_open."""
    try:
        return _call(SYS_PIDFD_OPEN, min(pid, PID_LIMIT), 0)
    except OSError as error:
        if error.errno not in (errno.ENOSYS, errno.EPERM):  # the second from a container's filter
            raise
    return _stand_in(pid)


def send_signal(descriptor: int, pid: int, number: int) -> None:
    """Spares a later process that has the same id."""
    if not stat.S_ISFIFO(os.fstat(descriptor).st_mode):
        _call(SYS_PIDFD_SEND_SIGNAL, descriptor, number)
    elif not _is_ready(descriptor, 0):
        os.kill(pid, number)


def _call(number: int, first: int, second: int) -> int:
    if (result := _syscall(number, first, second, 0, 0)) < 0:
        raise OSError(code := ctypes.get_errno(), os.strerror(code))
    return int(result)


def _stand_in(pid: int) -> int:
    """A pipe, which a thread closes when the process has ended."""
    try:
        status = os.open(f"/proc/{pid}/stat", os.O_RDONLY)  # it stays with this one process
    except FileNotFoundError:
        raise ProcessLookupError(errno.ESRCH, os.strerror(errno.ESRCH)) from None
    reader, writer = os.pipe()
    threading.Thread(target=_watch, args=(status, writer), daemon=True).start()
    return reader


def _watch(status: int, writer: int) -> None:
    while _lives(status) and not _is_ready(writer, LOOK_EVERY):  # as when its reader is closed
        continue
    os.close(status)
    os.close(writer)


def _lives(status: int) -> bool:
    """A process whose first thread has ended is a zombie while the others go on."""
    try:
        fields = os.pread(status, 4096, 0).rpartition(b")")[2].split()
    except ProcessLookupError:
        return False
    return fields[STATE] not in (b"Z", b"X") or int(fields[THREADS]) > 1


def _is_ready(descriptor: int, milliseconds: int) -> bool:
    poll = select.poll()
    poll.register(descriptor, select.POLLIN)
    return bool(poll.poll(milliseconds))
