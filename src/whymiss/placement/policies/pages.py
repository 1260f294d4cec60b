"""Moves pages to the node that uses them, whatever that costs, and leaves threads alone."""

from collections.abc import Iterator

import numpy as np

from whymiss.placement.moves import Move, PageMove
from whymiss.placement.observations import Array, Layout, Observation
from whymiss.placement.policies.evidence import Evidence, Tiles


class PagesOnly:
    def __init__(self, layout: Layout) -> None:
        self._evidence = Evidence(layout)

    def decide(self, observation: Observation) -> list[Move]:
        self._evidence.add(observation)
        tiles = self._evidence.tiles()
        wanted = owners(tiles)
        moves = list(page_moves(tiles, wanted, brought_near(tiles, wanted) > 0))
        for move in moves:
            self._evidence.forget(move)
        return [*moves]


def owners(tiles: Tiles) -> Array:
    """For each tile and node, whether the tile is that node's own and may go there."""
    is_owner = tiles.owner[:, None] == np.arange(tiles.votes.shape[1])
    return np.asarray(is_owner & tiles.allowed & tiles.is_movable[:, None])


def even_shares(wanted: Array) -> Array:
    return np.asarray(wanted / wanted.sum(axis=1, keepdims=True).clip(1))


def misplaced(tiles: Tiles, wanted: Array) -> Array:
    """The share of each tile that must move for it to lie evenly on the wanted nodes."""
    return np.asarray((even_shares(wanted) - tiles.homes).clip(0).sum(axis=1))


def brought_near(tiles: Tiles, wanted: Array) -> Array:
    """The seconds of each tile's use that would turn local, less those that would turn remote."""
    change = (tiles.by_node * even_shares(wanted)).sum(axis=1) - tiles.local
    return np.asarray(change * (misplaced(tiles, wanted) > 0))


def page_moves(tiles: Tiles, wanted: Array, is_chosen: Array) -> Iterator[PageMove]:
    """One for each process and set of nodes."""
    chosen = np.flatnonzero(is_chosen)
    if not len(chosen):
        return
    kinds = np.column_stack([tiles.process, wanted])[chosen]
    groups = np.unique(kinds, axis=0, return_inverse=True)[1].ravel()
    for group in range(groups.max() + 1):
        rows = chosen[groups == group]
        nodes = np.flatnonzero(wanted[rows[0]]).tolist()
        if len(nodes) > 1:
            reason = f"{len(nodes)} nodes use them, and one memory served most"
        else:
            share = tiles.votes[rows, nodes[0]].sum() / tiles.votes[rows].sum()
            reason = f"node {nodes[0]} makes {share:.0%} of their accesses"
        if ranges := tiles.ranges(rows, nodes):
            yield PageMove(int(tiles.process[rows[0]]), ranges, tuple(nodes), reason)
