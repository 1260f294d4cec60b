"""The address spaces of sampled processes: one for each program that a process ran."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field, replace

import numpy as np

from whymiss.pipeline.sampled.atlas import LAST_ADDRESS, Atlas, Range
from whymiss.pipeline.sampled.inputs import Numbers
from whymiss.pipeline.sampled.kernels import distinct
from whymiss.sampling.samples import Batch, Mapping, Task

ANY_PROCESS = -1  # the pid of a mapping that all have, and of a sample whose pid is unknown
_ANONYMOUS = "//anon", "/dev/zero", "/anon_hugepage", "[anon"


@dataclass(eq=False)
class Space:
    pid: int
    born: int = 0
    parent: int | None = None  # a pid
    mappings: list[Mapping] = field(default_factory=list)  # in order of time
    _anonymous: dict[int, int] = field(default_factory=dict)  # the latest start, by end

    @property
    def executable(self) -> str | None:
        """The kernel maps a program before its loader."""
        files = (each.path for each in self.mappings if each.executable and is_file(each))
        return next(files, None)

    def add(self, mapping: Mapping) -> None:
        """Linux reports new anonymous memory together with the neighbour that it was merged with.

        It hands such memory out downwards, so what is new lies below the old start.
        """
        if is_anonymous(mapping):
            end = mapping.start + mapping.size
            old, self._anonymous[end] = self._anonymous.get(end, 0), mapping.start
            if old > mapping.start:
                mapping = replace(mapping, size=old - mapping.start)
        self.mappings.append(mapping)


def is_anonymous(mapping: Mapping) -> bool:
    return not mapping.path or mapping.path.startswith(_ANONYMOUS)


def is_file(mapping: Mapping) -> bool:
    return not is_anonymous(mapping) and not mapping.path.startswith("[")


def address_spaces(batch: Batch) -> tuple[list[Space], Numbers]:
    """The spaces of the processes that have samples, and the number of each sample's."""
    samples, history = batch.samples, _history(batch)
    if samples.pid is None:  # then the mappings can only be taken for those of one process
        return [Space(ANY_PROCESS, mappings=list(batch.mappings))], np.zeros(len(samples), np.int32)
    codes, firsts = distinct(samples.pid)
    spaces: list[Space] = []
    lives = []
    for pid in samples.pid[firsts].tolist():
        own = history[pid]
        own = own[1:] if own[1:] and not own[0].mappings else own
        own = own or [Space(pid)]
        starts = [0, *(space.born for space in own[1:])]
        lives.append([Range(t, LAST_ADDRESS, 0, len(spaces) + n) for n, t in enumerate(starts)])
        spaces += own
    for space in spaces:
        space.mappings[:0] = (each for common in history[ANY_PROCESS] for each in common.mappings)
    if len(spaces) == len(lives):
        return spaces, codes
    times = np.full(len(samples), LAST_ADDRESS - 1) if samples.time is None else samples.time
    return spaces, Atlas(lives).find(codes, times)


def _history(batch: Batch) -> defaultdict[int, list[Space]]:
    history: defaultdict[int, list[Space]] = defaultdict(list)

    def current(pid: int) -> Space:
        if not history[pid]:
            history[pid].append(Space(pid))
        return history[pid][-1]

    happenings: list[Task | Mapping] = [*batch.tasks, *batch.mappings]
    for each in sorted(happenings, key=lambda each: each.time):
        if isinstance(each, Mapping):
            current(each.pid).add(each)
        elif each.kind == "exec":
            parent = current(each.pid).parent
            history[each.pid].append(Space(each.pid, each.time, parent))
        elif each.kind == "fork" and each.parent_pid not in (None, each.pid):
            # For a process that was there before, the mappings that follow are complete.
            inherited = current(each.parent_pid or 0).mappings if each.time else []
            history[each.pid].append(Space(each.pid, each.time, each.parent_pid, [*inherited]))
    return history
