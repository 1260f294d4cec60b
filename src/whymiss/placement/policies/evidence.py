"""Remembers samples, and lets them speak for the pages around them.

Few pages are ever sampled. So addresses are cut into aligned tiles, each as small as still leaves
it enough samples to tell who uses it. Which of its pages then move is for extents.py to say.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from whymiss.placement.moves import PageMove
from whymiss.placement.observations import PAGE, USE, Array, Key, Layout, Observation, Task
from whymiss.placement.policies.extents import extents, run_starts

LONGEST_WINDOW = 64  # observations; a bit of a word for each
SHORTEST_WINDOW = 4
MOST_SAMPLES = 1 << 15  # in a window
LARGEST_TILE = 64 << 20
ADDRESS_BITS = 47
CONFIDENCE = 3  # standard deviations by which an owner's samples must outnumber all others
ENOUGH = CONFIDENCE**2  # samples, if they all agree
PLENTY = 3 * ENOUGH  # each half would have enough
MINGLED = 0.25  # of samples follow another node's; half do if two nodes use all of a tile alike


class Marks(NamedTuple):
    """Arrays with a row for each sample. Those in tiles come first, in the order of addresses."""

    process: Array
    address: Array
    size: Array  # of its page
    node: Array  # of its thread
    tile: Array  # or -1 for an older one, of a thread that has run but given none since


@dataclass(frozen=True)
class Tiles:
    """Arrays with a row for each tile. A sample counts for the node that its thread was last on."""

    window: int  # the observations that they come from
    process: Array
    start: Array
    size: Array
    is_movable: Array
    by_task: Array  # seconds; the tasks are those of the last observation
    by_node: Array
    local: Array  # those that were to a page on the thread's own node
    by_home: Array  # not by tile, but by task and by the node of the page
    votes: Array  # samples, by node
    sightings: Array  # the observations in which each node used it
    homes: Array  # the share of its pages on each node
    allowed: Array  # by node
    marks: Marks

    @property
    def seconds(self) -> Array:
        return np.asarray(self.by_node.sum(axis=1))

    @property
    def sampled(self) -> Array:
        """The bytes of the pages that have samples."""
        _, address, size, _, tile = self.marks
        pages = run_starts(tile[tile >= 0], (address & -size)[tile >= 0])
        return np.bincount(tile[pages], size[pages], len(self.start))

    @property
    def owner(self) -> Array:
        """The node that uses it far more than all others together, or -1."""
        total, most = self.votes.sum(axis=1), self.votes.max(axis=1)
        is_clear = 2 * most - total >= CONFIDENCE * np.sqrt(total)
        return np.where(is_clear, self.votes.argmax(axis=1), -1)

    @property
    def is_mingled(self) -> Array:
        """Whether the nodes' samples lie among each other, rather than in a part for each."""
        tile, node = self.marks.tile, self.marks.node
        changes = tile[1:][(tile[1:] == tile[:-1]) & (node[1:] != node[:-1]) & (tile[1:] >= 0)]
        is_one_page = self.size <= self.marks.size[run_starts(tile[tile >= 0])]
        total = self.votes.sum(axis=1)
        return np.asarray(is_one_page | (np.bincount(changes, None, len(total)) >= MINGLED * total))

    def ranges(self, rows: Array, nodes: Sequence[int]) -> tuple[range, ...]:
        """What is to go to these nodes of some tiles of one process."""
        process, address, size, node, tile = self.marks
        is_user = np.isin(node, nodes)
        has_say = (process == self.process[rows[0]]) & ((tile >= 0) | ~is_user)
        is_for = np.isin(tile, rows) & (is_user | (len(nodes) > 1))
        return extents(address[has_say], size[has_say], is_for[has_say])


class Evidence:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._past: deque[Array] = deque(maxlen=LONGEST_WINDOW)  # the latest first
        self._tasks: dict[Key, tuple[int, Task]] = {}  # each with when it was last seen
        self._trails: dict[Key, deque[Array]] = {}  # each one's last samples, however old
        self.count = 0

    def add(self, observation: Observation) -> None:
        """A thread's samples of one page seldom come independently, so they count as one."""
        uses = observation.uses[observation.uses["address"] >> ADDRESS_BITS == 0]
        uses["address"] &= -PAGE
        uses = uses.take(np.lexsort([uses[name] for name in ("address", "thread", "process")]))
        firsts = run_starts(uses["address"], uses["thread"], uses["process"])
        merged = uses.take(firsts)
        merged["seconds"] = np.add.reduceat(uses["seconds"], firsts)
        self._past.appendleft(merged)
        self.count += 1
        present = {task.key: (self.count, task) for task in observation.tasks}
        self._tasks = present | {
            key: seen
            for key, seen in self._tasks.items()
            if key not in present and seen[0] > self.count - LONGEST_WINDOW
        }
        for own in np.split(merged, run_starts(merged["thread"], merged["process"]))[1:]:
            key = int(own["process"][0]), int(own["thread"][0])
            self._trails.setdefault(key, deque(maxlen=SHORTEST_WINDOW)).append(own.copy())
        self._trails = {key: self._trails[key] for key in self._trails.keys() & self._tasks.keys()}

    def forget(self, move: PageMove) -> None:
        """What was known of these pages no longer holds."""
        for age, uses in enumerate(self._past):
            self._past[age] = uses.compress(~move.covers(uses["process"], uses["address"]))

    def tiles(self, least: int = SHORTEST_WINDOW) -> Tiles:
        """Short windows notice changes and long ones resolve detail, so they take turns."""
        window = min(least * (self.count & -self.count), len(self._past))
        lengths = np.array([len(uses) for uses in self._past])
        window = min(window, max(int((lengths.cumsum() <= MOST_SAMPLES).sum()), least))
        uses = np.concatenate(list(self._past)[:window])
        ages = np.repeat(np.arange(window, dtype=np.uint64), lengths[:window])

        tasks = [task for _, task in self._tasks.values()]
        present = sum(seen == self.count for seen, _ in self._tasks.values())
        keys = np.array([task.process << 32 | task.thread for task in tasks], np.int64)
        wanted = uses["process"] << 32 | uses["thread"]
        known = np.flatnonzero(np.isin(wanted, keys))
        by_key = np.argsort(keys)
        task = by_key[np.searchsorted(keys[by_key], wanted[known])]
        space = np.unique(uses["process"][known], return_inverse=True)[1]
        places = space << ADDRESS_BITS | uses["address"][known]
        order = np.argsort(places, kind="stable")
        uses, ages, task = uses.take(known[order]), ages[known[order]], task[order]

        sizes = _tile_sizes(places[order], uses["size"])
        firsts = run_starts(places[order] & -sizes)
        tile = np.searchsorted(firsts, np.arange(len(uses)), "right") - 1
        nodes = 1 + max(*self._layout.nodes.values(), int(uses["home"].max(initial=0)))
        seats = np.array([self._layout.nodes[each.cpu] for each in tasks], np.intp)
        node = seats[task]
        is_silent = np.bincount(task, minlength=len(tasks))[:present] == 0
        marks = [Marks(uses["process"], uses["address"], uses["size"], node, tile)]
        marks += [self._trail(tasks[row]) for row in np.flatnonzero(is_silent) if tasks[row].busy]
        allowed = np.array([[n in each.memories for n in range(nodes)] for each in tasks], bool)

        def table(column: Array, width: int, weights: Array | None = None) -> Array:
            cells = np.bincount(tile * width + column, weights, len(firsts) * width)
            return cells.reshape(len(firsts), width)

        homes, seen = table(uses["home"], nodes), np.zeros((len(firsts), nodes), np.uint64)
        np.bitwise_or.at(seen, (tile, node), np.uint64(1) << ages)
        by_home = np.bincount(task * nodes + uses["home"], uses["seconds"], len(tasks) * nodes)
        return Tiles(
            window,
            uses["process"][firsts],
            uses["address"][firsts] & -sizes[firsts],
            sizes[firsts],
            np.logical_or.reduceat(uses["is_movable"], firsts),
            by_task=table(np.minimum(task, present), present + 1, uses["seconds"])[:, :present],
            by_node=table(node, nodes, uses["seconds"]),
            local=np.add.reduceat(uses["seconds"] * (uses["home"] == node), firsts),
            by_home=by_home.reshape(-1, nodes)[:present],
            votes=table(node, nodes),
            sightings=np.bitwise_count(seen),
            homes=homes / homes.sum(axis=1, keepdims=True),
            allowed=allowed.reshape(-1, nodes)[task[firsts]],
            marks=Marks(*map(np.concatenate, zip(*marks, strict=True))),
        )

    def _trail(self, task: Task) -> Marks:
        """A thread that gives no samples may only be short of CPU time, so it keeps its data."""
        uses = np.concatenate([np.zeros(0, USE), *self._trails.get(task.key, ())])
        node, tile = (np.full(len(uses), each) for each in (self._layout.nodes[task.cpu], -1))
        return Marks(uses["process"], uses["address"], uses["size"], node, tile)


def _tile_sizes(places: Array, page_sizes: Array) -> Array:
    """For each of the sorted samples. A tile is halved if it has plenty, or one half has all."""
    sizes, rows, size = np.full(len(places), PAGE), np.arange(len(places)), LARGEST_TILE
    while len(rows) and size > PAGE:
        firsts = run_starts(places[rows] & -size)
        counts = np.diff(firsts, append=len(rows))
        is_lopsided = places[rows[firsts]] ^ places[rows[firsts + counts - 1]] < size // 2
        is_halved = counts >= np.where(is_lopsided, ENOUGH, PLENTY)
        is_halved &= np.maximum.reduceat(page_sizes[rows], firsts) < size
        goes_on = np.repeat(is_halved, counts)
        sizes[rows[~goes_on]] = size
        rows, size = rows[goes_on], size // 2
    return sizes
