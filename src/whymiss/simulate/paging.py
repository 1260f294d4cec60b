# cython: infer_types=True
"""A process's pages: how large each is, and on which node Linux would put it."""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython import NULL, cast, pointer, sizeof
from cython.cimports.whymiss.simulate.containers import LEAF_CELLS, look_up, peek
from cython.cimports.whymiss.simulate.native import ADDRESS_LIMIT, search, status, u64
from cython.cimports.whymiss.simulate.paging import GONE, HUGE_PAGE, HUGE_SHIFT, PRESENT, Page
from numpy.typing import NDArray

from whymiss.machine import description
from whymiss.simulate.containers import Sparse, Table
from whymiss.simulate.extents import ExtentMap
from whymiss.simulate.mempolicy import Policy

SMALL_PAGE = 4096
PAGE_DTYPE = np.dtype(
    [(name, "<u4") for name in ("object", "first_thread", "first_site")]
    + [(name, "<u2") for name in ("phase", "home", "user")]
    + [("shift", "u1"), ("state", "u1")]
)

# A range, and the policy that deals out its pages in turns of so many bytes from an origin:
# start, end, origin, turn, policy. A turn is never less than a page.
Ruling = tuple[int, int, int, int, Policy]

# A region's flags
ANONYMOUS, HUGE_WANTED, HUGE_UNWANTED = 1, 2, 4
NO_POLICY = cython.declare(cython.const[u64], 1)  # for a thread, as a Table cannot hold 0


class PageTable:
    """A region is a piece whose base holds its flags, and whose object its policy's address or 0.

    Neighbours that agree in both are one region, as the kernel merges them into one VMA.
    """

    def __init__(self, machine: description.Machine, parent: PageTable | None = None) -> None:
        self.shift: u64 = max(machine.page_size, SMALL_PAGE).bit_length() - 1
        self.pages: Sparse = Sparse(sizeof(Page))
        self.regions: ExtentMap = ExtentMap(None, None if parent is None else parent.regions)
        self.policies: Table = Table()  # by thread + 1
        # What a what-if puts in place of the policies: see overrule().
        self.rulings: ExtentMap = ExtentMap()
        # A region may have huge pages if those of its flags in the mask are these.
        self.huge_mask: u64 = 0
        self.huge_flags: u64 = ANONYMOUS | (HUGE_WANTED if machine.huge_pages == "madvise" else 0)
        if machine.huge_pages != "never" and machine.page_size == SMALL_PAGE:
            self.huge_mask = self.huge_flags | HUGE_UNWANTED

    def page(self, address: u64) -> pointer[Page]:
        return cast(pointer[Page], self.pages.cell(address >> self.shift))

    def is_huge(self, address: u64) -> cython.bint:
        """Two host threads may ask at once, so it does without the hints that at() writes."""
        if not self.huge_mask:
            return False
        page = cast(pointer[Page], peek(self.pages, address >> self.shift))
        if page != NULL and page.state == PRESENT:
            return page.shift == HUGE_SHIFT
        start = address - address % HUGE_PAGE
        end = start + HUGE_PAGE
        region = self.regions.pieces + search(self.regions.pieces, self.regions.count, start)
        if region.base & self.huge_mask != self.huge_flags or region.end < end:
            return False
        return self.next_present(start, end) == end

    def place(self, address: u64, touch: pointer[Page]) -> status:
        """Completes the description of a first touch, and makes that the page."""
        touch.shift = HUGE_SHIFT if self.is_huge(address) else self.shift
        touch.home, touch.state = self.home(address, touch), PRESENT
        return self.fill(address, touch)

    def home(self, address: u64, touch: pointer[Page]) -> u64:
        ruling = self.rulings.at(address)
        if ruling.object:
            turn: u64 = (address - ruling.base) // max(ruling.size, cast(u64, 1) << touch.shift)
            return cast(Policy, cast(cython.p_void, ruling.object)).home(turn, touch.user)
        policy: u64 = self.regions.at(address).object or look_up(self.policies, touch.thread + 1)
        if policy <= NO_POLICY:
            return touch.user
        # An anonymous mapping's page offset starts at its address, so that is what interleaves.
        return cast(Policy, cast(cython.p_void, policy)).home(address >> touch.shift, touch.user)

    def fill(self, address: u64, page: pointer[Page]) -> status:
        first = self.page(address >> page.shift << page.shift)
        for index in range(cast(u64, 1) << (page.shift - self.shift)):
            first[index] = page[0]
        return 0

    def next_present(self, address: u64, end: u64) -> u64:
        """The first page from this one on that is present, or else `end`."""
        while address < end:
            number = address >> self.shift
            page = cast(pointer[Page], peek(self.pages, number))
            if page == NULL:
                address = next_leaf(self.pages, number, (end >> self.shift) + 1) << self.shift
            elif page.state == PRESENT:
                return address
            else:
                address = (number + 1) << self.shift
        return end

    def map(self, start: int, end: int, anonymous: bool) -> None:
        self.discard(start, end)
        self.regions.cover([(start, end, ANONYMOUS if anonymous else 0, 0, 0)])
        if self.rulings.count > 1:
            self.rulings.cover([(start, end, 0, 0, 0)])

    def discard(self, start: u64, end: u64) -> None:
        self._split(start)
        self._split(end)
        while (start := self.next_present(start, end)) < end:
            self.page(start).state = GONE
            start += cast(u64, 1) << self.shift

    def _split(self, address: u64) -> None:
        """Turns a huge page that straddles this address into small ones on the same node."""
        page = cast(pointer[Page], peek(self.pages, address >> self.shift))
        if address % HUGE_PAGE and page != NULL and page.state == PRESENT:
            first = self.page(address >> page.shift << page.shift)
            for index in range(cast(u64, 1) << (page.shift - self.shift)):
                first[index].shift = self.shift

    def remap(self, start: u64, end: u64, new_start: u64, new_end: u64) -> None:
        region = self.regions.at(start)[0]
        kept: u64 = start + min(end - start, new_end - new_start)
        if new_start == start:
            self.map(kept, max(end, new_end), False)
        else:
            self.discard(new_start, new_end)
            self._split(start)
            self._split(kept)
            address = start
            while (address := self.next_present(address, kept)) < kept:
                moved = self.page(address - start + new_start)
                moved[0] = self.page(address)[0]
                if new_start % HUGE_PAGE != start % HUGE_PAGE:
                    moved.shift = self.shift
                address += cast(u64, 1) << self.shift
            self.map(start, end, False)
        self.regions.cover([(new_start, new_end, region.base, 0, region.object)])

    def advise_huge(self, start: int, end: int, wanted: bool) -> None:
        advice = HUGE_WANTED if wanted else HUGE_UNWANTED
        self.regions.cover(
            [
                (max(low, start), min(high, end), flags & ANONYMOUS | advice, 0, policy)
                for low, high, flags, _, policy in self.regions.between(start, end)
            ]
        )

    def bind(self, start: int, end: int, policy: Policy | None) -> None:
        self.regions.cover(
            [
                (max(low, start), min(high, end), flags, 0, address_of(policy))
                for low, high, flags, _, _ in self.regions.between(start, end)
            ]
        )

    def migrate(self, start: u64, end: u64, nodes: frozenset[int], thread: u64, node: u64) -> None:
        """Pages on none of these nodes go where a first touch by this thread would put them."""
        while (start := self.next_present(start, end)) < end:
            page = self.page(start)[0]
            if page.home not in nodes:
                touch = page
                touch.thread, touch.user = thread, node
                page.home = self.home(start, cython.address(touch))
                self.fill(start, cython.address(page))
            start = ((start >> page.shift) + 1) << page.shift

    def overrule(self, rulings: list[Ruling]) -> None:
        """Pages that are present stay where they are, until they are migrated."""
        self.rulings.cover([(*ruling[:4], address_of(ruling[4])) for ruling in rulings])

    def obeys(self, ruling: Ruling) -> bool:
        start, end, origin, turn, policy = ruling
        piece = self.rulings.at(start)
        return piece.end >= end and (piece.base, piece.size, piece.object) == (
            origin,
            turn,
            address_of(policy),
        )

    def imitate(self, start: int, end: int, model: int, model_end: int) -> None:
        """Maps fresh pages with the advice and policies of the model's, stretched to fit."""
        self.map(start, end, False)
        layers = []
        for low, high, flags, _, policy in self.regions.between(model, model_end):
            low, high = [
                start + (edge - model) * (end - start) // (model_end - model) & -SMALL_PAGE
                for edge in (max(low, model), min(high, model_end))
            ]
            layers.append((low, high, flags, 0, policy))
        self.regions.cover(layers)

    def make_huge(self, start: u64, end: u64) -> None:
        """Small pages that are present are given up, to be touched again."""
        self.regions.cover(
            [
                (max(low, start), min(high, end), ANONYMOUS | HUGE_WANTED, 0, policy)
                for low, high, _, _, policy in self.regions.between(start, end)
            ]
        )
        while (start := self.next_present(start, end)) < end:
            if self.page(start).shift != HUGE_SHIFT:
                self.page(start).state = GONE
            start += cast(u64, 1) << self.shift

    def set_policy(self, thread: int, policy: Policy | None) -> None:
        self.policies.put(thread + 1, address_of(policy) or NO_POLICY)

    def inherit_policy(self, thread: int, parent: PageTable, parent_thread: int) -> None:
        policy: u64 = look_up(parent.policies, parent_thread + 1)
        if policy or look_up(self.policies, thread + 1):
            self.policies.put(thread + 1, policy or NO_POLICY)

    def read(self) -> list[tuple[NDArray[np.int64], NDArray[Any]]]:
        """The last page that lay at each address, in batches of addresses and PAGE_DTYPE."""
        batches = []
        first: u64 = 0
        while first < ADDRESS_LIMIT >> self.shift:
            leaf = cast(cython.p_char, peek(self.pages, first))
            if leaf != NULL:
                pages = np.frombuffer(leaf[: LEAF_CELLS * sizeof(Page)], PAGE_DTYPE)
                addresses = np.arange(first, first + LEAF_CELLS, dtype=np.int64) << self.shift
                is_start = addresses >> pages["shift"] << pages["shift"] == addresses
                wanted = is_start & (pages["state"] != 0)
                batches.append((addresses[wanted], pages[wanted]))
            first = next_leaf(self.pages, first, ADDRESS_LIMIT >> self.shift)
        return batches


@cython.cfunc
def address_of(policy: Policy | None) -> u64:
    return 0 if policy is None else cast(u64, cast(cython.p_void, policy))


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def next_leaf(pages: Sparse, number: u64, limit: u64) -> u64:
    """The first page of the next leaf that exists, if below the limit. Most ranges are empty."""
    following = number - number % LEAF_CELLS + LEAF_CELLS
    for index in range(cast(u64, 1) << (64 - pages.leaves.shift) if following < limit else 0):
        key = pages.leaves.entries[index].key
        if key and (key - 1) * LEAF_CELLS >= following:
            limit = min(limit, (key - 1) * LEAF_CELLS)
    return limit
