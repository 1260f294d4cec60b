# cython: infer_types=True
"""Places the pages that were first touched while nothing was simulated."""

from __future__ import annotations

import cython
from cython import cast
from cython.cimports.whymiss.simulate.native import ADDRESS_LIMIT, Block, u64
from cython.cimports.whymiss.simulate.paging import PRESENT, Page

from whymiss.simulate.numa import Memory
from whymiss.simulate.space import AddressSpace
from whymiss.simulate.traffic import Traffic

SMALL_PAGE = cython.declare(cython.const[u64], 4096)


def touch(
    memory: Memory, space: AddressSpace, address: u64, size: u64, node: u64, thread: u64, site: u64
) -> None:
    """`size` is that of the host's page, which may hold many of the simulated machine's."""
    traffic = cast(Traffic, memory.find(space.key))
    block, page = cython.declare(Block), cython.declare(Page)
    size = max(size, SMALL_PAGE)
    for offset in range(size // SMALL_PAGE):
        at: u64 = ((address & -size) + (address + offset * SMALL_PAGE) % size) % ADDRESS_LIMIT
        if traffic.table.page(at).state != PRESENT:
            space.find_block(at, cython.address(block))
            page.object, page.thread, page.site = block.object, thread, site
            page.phase, page.user = traffic.phase, node
            traffic.touch(at, cython.address(page))
