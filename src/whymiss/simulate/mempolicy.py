# cython: infer_types=True
"""Linux's memory policies (mm/mempolicy.c), on nodes that are equally far apart and never full."""

from __future__ import annotations

from enum import IntEnum
from functools import cache

import cython
from cython import cast, sizeof
from cython.cimports.whymiss.simulate.native import p_u16, u16, u64

from whymiss.simulate.containers import Buffer

RELATIVE_NODES = 1 << 14
MODE_FLAGS = 7 << 13


class Mode(IntEnum):
    DEFAULT = 0
    PREFERRED = 1
    BIND = 2
    INTERLEAVE = 3
    LOCAL = 4
    PREFERRED_MANY = 5
    WEIGHTED_INTERLEAVE = 6


class Policy:
    """`homes` is indexed by the page's number if it interleaves, else by the node that asks."""

    def __init__(self, nodes: frozenset[int], homes: list[int], interleaves: cython.bint) -> None:
        self.nodes: frozenset[int] = nodes  # mbind moves the pages that are on none of them
        self.interleaves: cython.bint = interleaves
        self.count: u64 = len(homes)
        self.homes: Buffer = Buffer(self.count * sizeof(u16))
        for index, home in enumerate(homes):
            cast(p_u16, self.homes.data)[index] = home

    def home(self, page_number: u64, node: u64) -> u64:
        index = page_number if self.interleaves else node
        return cast(p_u16, self.homes.data)[index % self.count]


def find_policy(mode: int, mask: int, node_count: int) -> Policy | None:
    """None for MPOL_DEFAULT. Raises ValueError where the kernel gives EINVAL."""
    kind = Mode(mode & ~MODE_FLAGS)
    asked = {node for node in range(mask.bit_length()) if mask >> node & 1}
    if kind == Mode.PREFERRED and not asked:
        kind = Mode.LOCAL
    if mode & RELATIVE_NODES:
        asked = {node % node_count for node in asked}
    nodes = frozenset([node for node in asked if node < node_count])
    if asked if kind in (Mode.DEFAULT, Mode.LOCAL) else not nodes:
        raise ValueError(f"{kind.name} cannot have the nodes {sorted(asked)}")
    return None if kind == Mode.DEFAULT else _policy(kind, nodes, node_count)


@cache  # which also keeps policies alive for the page tables that point to them
def _policy(kind: Mode, nodes: frozenset[int], node_count: int) -> Policy:
    ordered = sorted(nodes)
    if kind in (Mode.INTERLEAVE, Mode.WEIGHTED_INTERLEAVE):  # weights are 1 until root sets them
        return Policy(nodes, ordered, True)
    if kind == Mode.PREFERRED:
        return Policy(nodes, ordered[:1], False)
    homes = list(range(node_count))
    if kind != Mode.LOCAL:
        # Of equally distant nodes, find_next_best_node() prefers the next.
        following = ordered[0]
        for node in reversed(range(node_count)):
            homes[node] = following = node if node in nodes else following
    return Policy(nodes, homes, False)
