"""The system calls that find and move pages."""

import ctypes
import errno
import mmap
import os

import numpy as np
from numpy.typing import NDArray

SYS_MOVE_PAGES = 279

_move_pages = ctypes.CDLL(None, use_errno=True)["syscall"]
_move_pages.argtypes = [ctypes.c_long] * 7
_move_pages.restype = ctypes.c_long


def page_homes(pid: int, addresses: NDArray[np.uint64]) -> NDArray[np.int32]:
    """The node that holds each address, or a negated errno where no page does."""
    pages, rows = np.unique(addresses // mmap.PAGESIZE * mmap.PAGESIZE, return_inverse=True)
    status = np.full(len(pages), -errno.ENOENT, np.int32)
    pointers = pages.ctypes.data, 0, status.ctypes.data
    if _move_pages(SYS_MOVE_PAGES, pid, len(pages), *pointers, 0) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return status[rows]
