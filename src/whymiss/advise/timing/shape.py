"""Which thread ran which loop, and which threads ran side by side."""

from __future__ import annotations

from collections.abc import Mapping
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from whymiss.machine import Machine
    from whymiss.profile.writer import Run, Table

Floats = NDArray[Any]
Indices = NDArray[np.intp]

MANY_ROWS = 20_000  # past this, the least are left out
NEGLIGIBLE = 1e-3  # the most that those rows hold together, of any of the weights
_WEIGHTS = "memtime", "instructions", "page_faults", "huge_page_faults"
_SHAPING = "process", "thread", "loop", "object_id", "loads", "stores", "memtime"


class Shape:
    """A task is all that one thread did in one loop."""

    def __init__(self, run: Run, costs: Mapping[str, Floats], machine: Machine) -> None:
        self.rows = _rows_that_matter(costs)  # all that follows is of these alone
        costs = {name: costs[name][self.rows] for name in _SHAPING if name in costs}
        self.zeros = np.zeros(len(costs["loads"]))
        threads = run.tables.get("threads", {})
        listed = _thread_keys(threads)
        keys, row_threads = _number(np.concatenate([_thread_keys(costs), listed]))
        row_threads, listed_threads = np.split(row_threads, [len(self.zeros)])

        def by_thread(name: str, default: Floats) -> Floats:
            if name in threads:
                default[listed_threads] = np.asarray(threads[name])
            return default

        self.threads = len(keys)
        self.process = _number(keys >> 32)[1]
        self.core = by_thread("core", np.arange(self.threads))
        self.node = by_thread("node", np.zeros(self.threads, int))
        self.computed = by_thread("computed", np.zeros(self.threads))
        self.slowdown = by_thread("slowdown", np.ones(self.threads))
        self.computed *= self.slowdown
        started = by_thread("started", np.zeros(self.threads))
        ended = by_thread("ended", np.zeros(self.threads))

        loops = costs.get("loop", self.zeros).astype(np.int64)
        tasks, self.task = _number(row_threads << 32 | loops)
        self.task_thread = tasks >> 32
        self.task_loop = _number(self.process[self.task_thread] << 32 | tasks % 2**32)[1]
        self.dirtied = self._dirtied(costs)
        self.log_footprint = np.log(_footprints(run, costs))
        self.remote_homes = _remote_homes(run.tables.get("node_traffic", {}), machine.nodes)

        self.memtime = self.by_task(costs["memtime"]) * self.slowdown[self.task_thread]
        self.members = np.split(np.arange(self.threads), np.flatnonzero(np.diff(self.process)) + 1)
        self.spans = [
            float(ended[each].max() - started[each].min()) if len(each) else 0
            for each in self.members
        ]
        self.span = sum(self.spans)

    def by_task(self, column: Floats) -> Floats:
        return np.bincount(self.task, column, len(self.task_thread))

    def by_thread(self, of_tasks: Floats) -> Floats:
        return np.bincount(self.task_thread, of_tasks, self.threads)

    def most_in_loop(self, of_tasks: Floats) -> Floats:
        """For each task, the greatest value among the tasks of its loop."""
        most = np.zeros(len(of_tasks))
        np.maximum.at(most, self.task_loop, of_tasks)
        return most[self.task_loop]

    def _dirtied(self, costs: Mapping[str, Floats]) -> Floats:
        """For each row, how much of what it fetches its task dirties, and so must write back."""
        groups = _number(self.task << 32 | costs.get("object_id", self.zeros).astype(np.int64))[1]
        stores = np.bincount(groups, costs["stores"])[groups]
        dirtied: Floats = np.minimum(
            stores / np.maximum(costs["loads"], costs["stores"]).clip(1), 1
        )
        return dirtied


def _rows_that_matter(costs: Mapping[str, Floats]) -> Indices | slice:
    if len(costs["loads"]) <= MANY_ROWS:
        return slice(None)
    shares = (costs[name] / (costs[name].sum() or 1) for name in _WEIGHTS if name in costs)
    weights = reduce(np.maximum, shares)
    order = np.argsort(weights)
    return np.sort(order[np.cumsum(weights[order]) > NEGLIGIBLE])


def _number(keys: NDArray[np.int64]) -> tuple[NDArray[np.int64], Indices]:
    return np.unique(keys, return_inverse=True)


def _thread_keys(table: Table) -> NDArray[np.int64]:
    process, thread = (np.asarray(table.get(name, ()), np.int64) for name in ("process", "thread"))
    return process << 32 | thread


def _footprints(run: Run, costs: Mapping[str, Floats]) -> Floats:
    """For each row, the size of its object, or 1 if that is unknown."""
    objects, ids = run.tables["objects"], costs["object_id"]
    sizes = np.ones(int(ids.max(initial=0)) + 1)
    known = np.asarray(objects["object_id"], np.intp)
    sizes[known[known < len(sizes)]] = np.asarray(objects["peak_bytes"], float)[known < len(sizes)]
    footprints: Floats = np.nan_to_num(sizes, nan=1)[ids]
    return footprints


def _remote_homes(traffic: Table, nodes: int) -> Floats:
    """For each node, how its remote traffic divides among the other nodes."""
    shares: Floats = 1e-9 * (1 - np.eye(nodes))
    if "reads" in traffic:
        source, home = (np.asarray(traffic[name], np.intp) for name in ("from_node", "to_node"))
        np.add.at(shares, (source, home), np.asarray(traffic["reads"]) * (source != home))
    shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1e-12)
    return shares
