# cython: infer_types=True
"""Finds and moves simulated pages from outside the program, as move_pages does real ones."""

from __future__ import annotations

from collections.abc import Sequence

import cython
from cython import NULL, cast, pointer
from cython.cimports.whymiss.simulate.containers import look_up, peek
from cython.cimports.whymiss.simulate.native import u64
from cython.cimports.whymiss.simulate.paging import PRESENT, Page

from whymiss.simulate.numa import Memory
from whymiss.simulate.paging import PageTable
from whymiss.simulate.space import AddressSpace
from whymiss.simulate.traffic import Traffic


class Migrator:
    def __init__(self, memory: Memory, space: AddressSpace) -> None:
        self.traffic: Traffic = cast(Traffic, memory.find(space.key))
        self.table: PageTable = self.traffic.table

    def find(self, addresses: Sequence[int]) -> list[tuple[int, int, bool]]:
        """Each page's size, its node or -1, and whether it may be moved."""
        table, found = self.table, []
        address: u64
        for address in addresses:
            page = cast(pointer[Page], peek(table.pages, address >> table.shift))
            if page == NULL or page.state != PRESENT:
                found.append((0, -1, False))
            else:
                size: u64 = cast(u64, 1) << page.shift
                found.append((size, cast(int, page.home), not self.is_bound(address, page)))
        return found

    def move(self, start: u64, end: u64, nodes: Sequence[int]) -> int:
        """Deals the pages out to the nodes in turn. Says how many bytes changed their place."""
        self.traffic.close_all(start, end)
        moved: u64 = 0
        while (start := self.table.next_present(start, end)) < end:
            page = self.table.page(start)[0]
            home: u64 = nodes[(start >> page.shift) % len(nodes)]
            if home != page.home and not self.is_bound(start, cython.address(page)):
                page.home = home
                self.table.fill(start, cython.address(page))
                moved += cast(u64, 1) << page.shift
            start = ((start >> page.shift) + 1) << page.shift
        return moved

    def is_bound(self, address: u64, page: pointer[Page]) -> cython.bint:
        """By mbind, or by the policy of the thread that first touched it; 1 stands for none."""
        table = self.table
        return table.regions.at(address).object != 0 or look_up(table.policies, page.thread + 1) > 1
