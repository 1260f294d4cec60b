"""Moves threads and pages where that pays, spreads shared pages, and takes back what hurt."""

from collections import deque
from typing import NamedTuple

import numpy as np

from whymiss.placement.moves import Move, PageMove, ThreadMove
from whymiss.placement.observations import AWAKE, Array, Key, Layout, Observation, Task
from whymiss.placement.policies.evidence import (
    ENOUGH,
    LONGEST_WINDOW,
    SHORTEST_WINDOW,
    Evidence,
    Tiles,
)
from whymiss.placement.policies.pages import (
    brought_near,
    even_shares,
    misplaced,
    owners,
    page_moves,
)
from whymiss.placement.policies.seating import Seating

# These count observations.
HORIZON = 20  # in which a move must pay for itself
SIGHTINGS = 3  # fewer could be a single pass over data that is never used again
INSISTENCE = 4  # for which samples must call for moving threads; they also do as phases change
PROBATION = 8  # after which a thread's move is judged: its caches refill, and its pages follow

LEAST_GAIN = 0.005  # of one thread's time; a global or two on the wrong node cost less
FEW = 32 << 10  # bytes; a start-up touches as many, so they must be in use for a whole horizon
HURT = 1.1  # latency after a move, over that before
USER = 0.5  # of an even share of a tile's samples: a node that has this much uses it
WIDELY_SHARED = 0.25  # of a process's waiting; less is only where its threads' parts meet
OVERLOADED = 1.15  # a memory's traffic over the mean
LOPSIDED = 0.4  # the share of a shared tile that must be out of place


class Trial(NamedTuple):
    moves: list[ThreadMove]
    latencies: dict[Key, float]  # before
    ends: int
    latest: int  # that it may end


class Combined:
    def __init__(self, layout: Layout) -> None:
        self._layout, self._evidence = layout, Evidence(layout)
        self._recent: deque[Observation] = deque(maxlen=SIGHTINGS)
        self._trials: list[Trial] = []
        self._resting: dict[Key, int] = {}  # until when each thread stays where it is
        self._calls = 0  # observations in a row that have called for moving threads
        self._rest = HORIZON  # after a move that was taken back
        self._moved: deque[tuple[int, PageMove]] = deque()  # within the horizon
        self._window = SHORTEST_WINDOW
        self._regretted_at = 0

    def decide(self, observation: Observation) -> list[Move]:
        self._evidence.add(observation)
        self._recent.append(observation)
        if len(self._recent) < SIGHTINGS or not observation.tasks:
            return []
        tiles = self._evidence.tiles(self._window)
        # Threads go first, since that is cheaper and changes where the pages belong.
        return [
            *(self._review(observation) or self._move_threads(tiles) or self._move_pages(tiles))
        ]

    def _histories(self) -> dict[Key, list[Task]]:
        """Each present task at the last looks, of which it may have missed the first."""
        pasts = [{task.key: task for task in each.tasks} for each in self._recent]
        return {
            key: [past.get(key, task._replace(busy=0)) for past in pasts]
            for key, task in pasts[-1].items()
        }

    def _lately(self) -> list[Task]:
        """The present tasks, with their least work, so that no blip moves one."""
        return [
            selves[-1]._replace(busy=min(each.busy for each in selves))
            for selves in self._histories().values()
        ]

    def _latencies(self) -> dict[Key, float]:
        """The means of the last looks. A dozing task has none: its few accesses say nothing."""
        least = AWAKE * sum(each.seconds for each in self._recent)
        return {
            key: sum(each.latency * each.busy for each in selves) / work
            for key, selves in self._histories().items()
            if (work := sum(each.busy for each in selves)) > least
        }

    def _move_threads(self, tiles: Tiles) -> list[ThreadMove]:
        now, tasks, latest = self._evidence.count, self._lately(), self._recent[-1]
        self._resting = {key: until for key, until in self._resting.items() if until > now}
        still = {*self._resting, *(move[:2] for trial in self._trials for move in trial.moves)}
        may_move = np.array([len(task.cpus) > 1 and task.key not in still for task in tasks])
        if not may_move.any():
            self._calls = 0
            return []
        speeds = {cpu: max(o.speeds.get(cpu, 1) for o in self._recent) for cpu in latest.speeds}
        seconds = min(each.seconds for each in self._recent)
        seating = Seating(self._layout, tasks, tiles, speeds, seconds)
        groups = seating.improve(may_move, self._layout.thread_cost / HORIZON)
        self._calls = self._calls + 1 if groups else 0
        if self._calls < INSISTENCE and not seating.is_for_speed:
            return []
        self._calls = 0
        latencies = self._latencies()
        self._trials += [Trial(each, latencies, now + PROBATION, now + HORIZON) for each in groups]
        return [move for moves in groups for move in moves]

    def _review(self, observation: Observation) -> list[ThreadMove]:
        now, undone = self._evidence.count, []
        due = [trial for trial in self._trials if trial.ends <= now]
        self._trials = [trial for trial in self._trials if trial.ends > now]
        tasks = {task.key: task for task in observation.tasks}
        after = self._latencies() if due else {}
        for moves, before, *_ in due:
            keys = [(move.process, move.thread) for move in moves]
            if not all(before.get(key) and key in after for key in keys):
                continue  # a swap is a trade, so half of it cannot be judged
            moved = [tasks[key] for key in keys]
            ratio = sum(after[key] for key in keys) / sum(before[key] for key in keys)
            if ratio > HURT and all(m.source in t.cpus for m, t in zip(moves, moved, strict=True)):
                reason = f"takes back a move that raised latency by {ratio - 1:.0%}"
                for move, task in zip(moves, moved, strict=True):
                    undone.append(ThreadMove(*task.key, task.cpu, move.source, reason))
                    self._resting[task.key] = now + self._rest
                self._rest *= 2
        return undone

    def _move_pages(self, tiles: Tiles) -> list[PageMove]:
        is_lasting = tiles.sightings >= SIGHTINGS * self._window // SHORTEST_WINDOW
        spreads = _spreads(tiles, is_lasting) & (not self._calls)  # the users may yet be gathered
        wanted = owners(tiles) & is_lasting | spreads
        astray = misplaced(tiles, wanted)
        nearer = brought_near(tiles, wanted)
        # Spreading brings no access nearer, but relieves a memory and the threads far from it.
        relief = tiles.seconds * astray * spreads.any(axis=1)
        saving = (nearer + relief) * (self._layout.remoteness - 1) / tiles.window
        cost = tiles.size * astray * self._layout.byte_cost
        pays = (astray > 0) & (saving * HORIZON > cost)
        process = np.unique(tiles.process, return_inverse=True)[1]
        busiest = max(task.busy for each in self._recent for task in each.tasks)
        pays &= (np.bincount(process, saving * pays) >= LEAST_GAIN * busiest)[process]
        is_much = np.bincount(process, tiles.sampled * astray * pays) >= FEW
        is_remainder = np.isin(tiles.process, [move.process for _, move in self._moved])
        pays &= is_much[process] | is_remainder | (tiles.sightings.max(axis=1) >= HORIZON)
        moves = self._noting_regrets(list(page_moves(tiles, wanted, pays)))
        for move in moves:
            self._evidence.forget(move)
            self._trials = [self._prolonged(trial, move.process) for trial in self._trials]
        return moves

    def _prolonged(self, trial: Trial, process: int) -> Trial:
        """A thread's move cannot be judged while its pages are still following."""
        if all(move.process != process for move in trial.moves):
            return trial
        return trial._replace(ends=min(self._evidence.count + PROBATION, trial.latest))

    def _noting_regrets(self, moves: list[PageMove]) -> list[PageMove]:
        """Pages that move again before they could pay make it look back further from then on."""
        now = self._evidence.count
        while self._moved and self._moved[0][0] < now - HORIZON:
            self._moved.popleft()
        if now > self._regretted_at + LONGEST_WINDOW:
            self._window, self._regretted_at = max(self._window // 2, SHORTEST_WINDOW), now
        noted = []
        for move in moves:
            undone = sum(_overlap(move, old) for _, old in self._moved if old.nodes != move.nodes)
            if 2 * undone > sum(map(len, move.ranges)):
                move = move._replace(reason=f"takes back a move that hurt: {move.reason}")
                if self._regretted_at != now:
                    self._window, self._regretted_at = min(2 * self._window, LONGEST_WINDOW), now
            noted.append(move)
        self._moved += [(now, move) for move in moves]
        return noted


def _spreads(tiles: Tiles, is_lasting: Array) -> Array:
    """For each tile and node, whether the tile is to be spread, and that node to get a part."""
    total = tiles.votes.sum(axis=1, keepdims=True)
    users = (tiles.votes >= USER * total / tiles.votes.shape[1]) & tiles.allowed & is_lasting
    is_shared = (tiles.owner < 0) & (total[:, 0] >= ENOUGH) & (users.sum(axis=1) > 1)
    is_shared &= tiles.is_mingled
    process = np.unique(tiles.process, return_inverse=True)[1]
    shared, whole = (np.bincount(process, tiles.seconds * each) for each in (is_shared, 1))
    traffic = tiles.seconds @ tiles.homes
    is_wanted = (
        is_shared
        & tiles.is_movable
        & (shared > WIDELY_SHARED * whole)[process]
        & (tiles.homes @ traffic > OVERLOADED * (even_shares(users) @ traffic))
        & (misplaced(tiles, users) >= LOPSIDED)
    )
    return np.asarray(users & is_wanted[:, None])


def _overlap(one: PageMove, other: PageMove) -> int:
    """In bytes."""
    if one.process != other.process:
        return 0
    ours, theirs = (np.array([(r.start, r.stop) for r in m.ranges]) for m in (one, other))
    ends = np.minimum.outer(ours[:, 1], theirs[:, 1])
    return int((ends - np.maximum.outer(ours[:, 0], theirs[:, 0])).clip(0).sum())
