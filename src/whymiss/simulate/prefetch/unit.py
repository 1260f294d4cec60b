# cython: infer_types=True
"""A cache's prefetchers, and its record of the lines that were prefetched and not yet used.

A prefetch passes through the levels below as a miss does, and each that lacks the line records it.
News of the line's first use goes down the same way. So every level's prefetchers see the demands
that it would have had without those above, and each level can count its useful prefetches.
"""

from __future__ import annotations

from importlib import import_module

import cython
from cython import NULL, cast, pointer, sizeof
from cython.cimports.libc.string import memcpy
from cython.cimports.whymiss.simulate.containers import LEAF_CELLS, peek
from cython.cimports.whymiss.simulate.directory import SHARED, TRACKED, sharer_bit
from cython.cimports.whymiss.simulate.native import ADDRESS_LIMIT, Context, p_u16, u64
from cython.cimports.whymiss.simulate.prefetch.policy import Wishes

from whymiss.machine import description
from whymiss.simulate.containers import Sparse
from whymiss.simulate.core import Core
from whymiss.simulate.directory import Directory
from whymiss.simulate.prefetch.policy import Policy
from whymiss.simulate.results import cost_names


def unit_for(level: int, machine: description.Machine) -> Unit | None:
    """None if no prefetch can reach the level."""
    if all(spec.level > level for spec in machine.prefetchers):
        return None
    return Unit(level, machine)


def make_policy(spec: description.Prefetcher, line_size: int) -> Policy:
    module = import_module(f"whymiss.simulate.prefetch.policies.{spec.kind.replace('-', '_')}")
    policy: Policy = getattr(module, spec.kind.title().replace("-", ""))(spec, line_size)
    return policy


class Unit:
    def __init__(self, level: int, machine: description.Machine) -> None:
        line_size = machine.caches[level - 1].line
        self.line_shift: u64 = line_size.bit_length() - 1
        self.column: u64 = cost_names(machine).index(f"l{level}_prefetched")
        self.rows = NULL  # these three are the running thread's
        self.core: u64 = 0
        self.directory: cython.p_void = NULL  # unless its process is on several cores
        self.follows_sites: cython.bint = False
        self.unused: Sparse = Sparse(sizeof(u64))  # a bit for each line, which outlasts it
        self.wishes: Wishes
        self.wishes.page_size = machine.page_size
        self.policies: Policy | None = None  # the first of a list
        for spec in reversed(machine.prefetchers):
            if spec.level == level:
                policy: Policy = make_policy(spec, line_size)
                policy.next, policy.wishes = self.policies, cython.address(self.wishes)
                self.policies = policy
                self.follows_sites |= policy.follows_sites

    def resume(self, context: pointer[Context]) -> None:
        self.rows, self.core = context.rows, context.core
        is_shared = cast(Directory, context.directory).is_active
        self.directory = context.directory if is_shared else NULL

    def unused_lines(self, space_key: u64) -> tuple[Sparse, int]:
        """Those of one address space, and their size."""
        lines: Sparse = Sparse(sizeof(u64))
        start: u64
        for start in self.unused.starts():
            if (start * 64 << self.line_shift) - space_key < ADDRESS_LIMIT:
                memcpy(lines.cell(start), peek(self.unused, start), LEAF_CELLS * sizeof(u64))
        return lines, 1 << self.line_shift

    def claim(self, directory: Directory, line: u64) -> cython.bint:
        """Makes the running core one of the line's users, unless the line is contested."""
        cell, core = directory.cell(line), self.core
        if not cell[0] or cell[0] == core:
            cell[0] = core
            return True
        if self.is_contested(directory, cell, line):
            return False
        owner: u64 = cell[0] & ~TRACKED
        if owner & SHARED:
            cell[0] |= sharer_bit(core)
        elif owner != core:
            cell[0] = cell[0] & TRACKED | SHARED | sharer_bit(owner) | sharer_bit(core)
        return True

    def is_contested(self, directory: Directory, cell: p_u16, line: u64) -> cython.bint:
        """Whether the core has lost the line to a write, or it is in its only user's own caches."""
        core: u64 = self.core
        owner: u64 = cell[0] & ~TRACKED
        if cell[0] & TRACKED:
            loss = directory.link(directory.track(line), core)[0]
            if loss and not directory.losses[loss].is_back:
                return True
        if owner & SHARED or owner == core:
            return False
        other, size = directory.cores[owner], directory.line_size
        levels = cast(Core, directory.cores[core]).levels_apart(cast(Core, other))
        return cast(Core, other).holds(line & -size, size, levels)
