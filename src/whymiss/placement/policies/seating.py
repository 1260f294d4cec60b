"""Finds the moves and swaps of threads that save the most time."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from whymiss.placement.moves import ThreadMove
from whymiss.placement.observations import Array, Layout, Task
from whymiss.placement.policies.evidence import Tiles

SIBLING = 0.65  # the speed of a CPU while another of its core is busy
WORTHWHILE = 0.05  # of the time of the threads that move; samples are no more exact
PAGES_FOLLOW = 0.5  # the chance that pages will come to their users, rather than stay


class Choice(NamedTuple):
    saving: float
    targets: dict[int, int]  # by task, a CPU; both as indices


class Seating:
    """Times are seconds in each observation."""

    def __init__(
        self,
        layout: Layout,
        tasks: Sequence[Task],
        tiles: Tiles,
        speeds: Mapping[int, float],
        seconds: float,
    ) -> None:
        self._layout, self._tasks, self._cpus = layout, tasks, sorted(layout.nodes)
        self._node = np.array([layout.nodes[cpu] for cpu in self._cpus])
        self._core = np.array([layout.cores[cpu] for cpu in self._cpus])
        self._speed = np.array([speeds.get(cpu, 1.0) for cpu in self._cpus])
        self._seat = np.searchsorted(self._cpus, [task.cpu for task in tasks])
        masks = {cpus: np.isin(self._cpus, list(cpus)) for cpus in {task.cpus for task in tasks}}
        self._allowed = np.array([masks[task.cpus] for task in tasks])
        busy = np.array([task.busy for task in tasks])
        self.is_for_speed = False  # whether it has found a move that rests on no sample
        self._load = np.minimum(busy / seconds, 1)

        waits, extra = tiles.by_task / tiles.window, layout.remoteness - 1
        self._appetite = np.minimum(waits.sum(axis=0) / seconds, 1)
        # What distance from its pages costs a task on each node, and from each other task.
        self._far = extra * (tiles.by_home.sum(axis=1)[:, None] - tiles.by_home) / tiles.window
        self._apart = extra * waits.T @ (waits / waits.sum(axis=1, keepdims=True).clip(1e-30))
        np.fill_diagonal(self._apart, 0)
        remote = self._far[np.arange(len(tasks)), self._node[self._seat]]
        self._work = np.maximum(busy * self._speed[self._seat] - remote, waits.sum(axis=0))

    def improve(self, may_move: Array, least: float) -> list[list[ThreadMove]]:
        """Each list is one move or one swap that saves more than `least` for each thread."""
        groups, may_move = [], may_move.copy()
        while choice := self._best(may_move, least):
            groups.append([self._describe(*each) for each in choice.targets.items()])
            self._seat[list(choice.targets)] = list(choice.targets.values())
            may_move[list(choice.targets)] = False
        return groups

    def _distances(self) -> tuple[Array, Array]:
        """By task and node: the time lost to distance from its pages, and from other tasks."""
        elsewhere = self._node[self._seat][:, None] != np.arange(self._far.shape[1])
        return (1 - PAGES_FOLLOW) * self._far, 2 * PAGES_FOLLOW * self._apart @ elsewhere

    def _paces(self) -> Array:
        """The speed that each CPU offers one thread, given those that are there."""
        on_cpu = np.bincount(self._seat, self._load, len(self._cpus))
        on_siblings = np.bincount(self._core, on_cpu)[self._core] - on_cpu
        shares = (1 - (1 - SIBLING) * on_siblings.clip(0, 1)) / on_cpu.clip(1)
        return np.asarray(self._speed * shares)

    def _best(self, may_move: Array, least: float) -> Choice | None:
        seat, node = self._seat, self._node[self._seat]
        times = (self._work[:, None] + sum(self._distances()))[:, self._node] / self._paces()
        now = times[np.arange(len(seat)), seat]
        savings = np.where(self._allowed & may_move[:, None], now[:, None] - times, -np.inf)
        needed = np.maximum(WORTHWHILE * now, least)

        demand = np.bincount(node, self._appetite, self._far.shape[1])
        bearable = np.maximum(demand[node], self._layout.crowd)[:, None]
        has_room = demand[self._node] + self._appetite[:, None] <= bearable
        is_free = np.bincount(seat, minlength=len(self._cpus)) == 0
        is_open = is_free & (has_room | (node[:, None] == self._node))
        moves = np.where(is_open, savings - needed[:, None], 0)

        # Each of a pair that swap would come no nearer to the other.
        halves = savings[:, seat] - 2 * PAGES_FOLLOW * self._apart * (node[:, None] != node)
        swaps = halves + halves.T - needed - needed[:, None]
        if moves.max() >= swaps.max():
            task, cpu = divmod(int(moves.argmax()), moves.shape[1])
            best = Choice(moves.max(), {task: cpu})
        else:
            one, other = divmod(int(swaps.argmax()), len(swaps))
            best = Choice(swaps.max(), {one: seat[other], other: seat[one]})
        return best if best.saving > 0 else None

    def _describe(self, index: int, target: int) -> ThreadMove:
        task, source, paces = self._tasks[index], self._seat[index], self._paces()
        old, new = self._node[source], self._node[target]
        pages, others = (each[index, old] - each[index, new] for each in self._distances())
        slowness = paces[source] / paces[target]
        quicker = self._work[index] * (1 / slowness - 1)
        self.is_for_speed |= bool(quicker > max(pages, others, 0))
        reasons = [
            (0, "it makes room for a thread that gains more"),
            (quicker, f"its CPU gave it {slowness:.0%} of the speed"),
            (pages, f"more of its data is on node {new}"),
            (others, f"it shares data with threads on node {new}"),
        ]
        reason = max(reasons, key=lambda each: each[0])[1]
        return ThreadMove(*task.key, task.cpu, self._cpus[target], reason)
