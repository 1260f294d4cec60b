"""What travels on the memory bus. Each request is for one burst of 64 bytes."""

from enum import IntEnum

import numpy as np


class Cause(IntEnum):
    """The odd ones are writes."""

    DEMAND = 0  # a load or store missed every cache
    WRITE_BACK = 1
    PREFETCH = 2
    STREAM = 3  # a store that no cache keeps
    IO_READ = 4  # a system call read the buffer
    IO_WRITE = 5  # or filled it
    WALK = 6  # of a page table


# Transfer in controller.pxd.
REQUEST = np.dtype(
    [
        ("time", "<u8"),  # of its arrival, in cycles of the DRAM's clock
        ("physical", "<u8"),  # within the node
        ("virtual", "<u8"),  # 0 if it is not known
        ("process", "<u4"),
        ("thread", "<u4"),
        ("object", "<u4"),
        ("node", "<u2"),
        ("cause", "<u2"),
    ]
)
