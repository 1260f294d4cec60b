"""The system calls that find and move pages."""

import ctypes
import errno
import mmap
import os

import numpy as np
from numpy.typing import NDArray

SYS_MOVE_PAGES = 279
MPOL_MF_MOVE = 2  # only pages that no other process maps

_move_pages = ctypes.CDLL(None, use_errno=True)["syscall"]
_move_pages.argtypes = [ctypes.c_long] * 7
_move_pages.restype = ctypes.c_long


def page_homes(pid: int, addresses: NDArray[np.uint64]) -> NDArray[np.int32]:
    """The node that holds each address, or a negated errno where no page does."""
    pages, rows = np.unique(addresses // mmap.PAGESIZE * mmap.PAGESIZE, return_inverse=True)
    return _call(pid, pages, None)[rows]


def move_pages(pid: int, pages: NDArray[np.uint64], nodes: NDArray[np.int32]) -> int:
    """Says how many pages came to their nodes, by asking before and after.

    The call's own statuses are not to be trusted: a huge page's second address gets EBUSY although
    it moves, and a failure leaves the rest unwritten.
    """
    homes = _call(pid, pages, None)
    astray = np.flatnonzero((homes >= 0) & (homes != nodes))
    astray = astray[np.argsort(nodes[astray], kind="stable")]  # each change of node flushes a batch
    pages, nodes = pages[astray], nodes[astray]
    _call(pid, pages, nodes)
    return int(np.count_nonzero(_call(pid, pages, None) == nodes))


def _call(
    pid: int, pages: NDArray[np.uint64], nodes: NDArray[np.int32] | None
) -> NDArray[np.int32]:
    status = np.full(len(pages), -errno.ENOENT, np.int32)
    targets, flags = (0, 0) if nodes is None else (nodes.ctypes.data, MPOL_MF_MOVE)
    pointers = pages.ctypes.data, targets, status.ctypes.data
    if _move_pages(SYS_MOVE_PAGES, pid, len(pages), *pointers, flags) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return status
