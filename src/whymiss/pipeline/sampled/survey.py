"""Gathers samples into groups that differ only in time, address, latency and period.

There are thousands of groups for millions of samples, so all else is worked out for each group.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from whymiss.events.objects import Origin, Storage
from whymiss.events.sites import Sites
from whymiss.pipeline.sampled import served
from whymiss.pipeline.sampled.binaries import Binaries
from whymiss.pipeline.sampled.buckets import Buckets, known
from whymiss.pipeline.sampled.charges import HARDWARE, NANOSECOND, charges, roles_of
from whymiss.pipeline.sampled.inputs import Attribution, Numbers, Objects, Setting
from whymiss.pipeline.sampled.kernels import tally
from whymiss.pipeline.sampled.regions import Regions
from whymiss.pipeline.sampled.spaces import Space, address_spaces
from whymiss.pipeline.tabulate.labels import Labels
from whymiss.profile.writer import Table
from whymiss.sampling.data_source import Level, decode
from whymiss.sampling.samples import REGISTERS, Batch, Details, Recording, Samples
from whymiss.symbols.module import Modules
from whymiss.symbols.names import Names

_MOST_THINNED = 100_000
_GOLDEN = (5**0.5 - 1) / 2


class Survey:
    """`group`, `offset` and `element` have a row for each sample, other arrays for each group.

    An unknown process, thread, CPU, core, node, home or start of a block is -1.
    """

    def __init__(self, batch: Batch, setting: Setting, told: Attribution | None) -> None:
        details = batch.details if isinstance(batch, Recording) else None
        found = _spaces_of_contexts(batch, details) if details is not None else None
        if details is not None and not found:
            batch, details = replace(batch, samples=details.with_contexts(batch.samples)), None
        self.spaces, space = found or address_spaces(batch)
        self.batch, self.setting, self._details = batch, setting, details
        self.samples: Samples | Details = batch.samples if details is None else details
        self._told = told = told or unattributed(len(self.samples))
        self.sites, self.names, self.element = told.sites, told.names, told.element
        self.modules = Modules()
        self.binaries = Binaries(setting.binaries, batch.mappings)
        regions = Regions(self.spaces, told.names, self.binaries, told.objects)
        code = self._gather(regions, space)
        self.objects = regions.objects
        self.labels = Labels(self.names, self.objects)
        self.event, self.space = self._of_contexts(batch.samples.event), self._of_contexts(space)
        self.process = np.array([each.pid for each in self.spaces], np.int64)[self.space]
        self.thread, self.cpu = self._column("tid", -1), self._column("cpu", -1)
        self.node = _looked_up(setting.cpus.nodes, self.cpu)
        self.core = _looked_up(setting.cpus.cores, self.cpu)
        self.ip, self.data_source = self._column("ip", 0), self._column("data_source", 0)
        self.sources = decode(self.data_source)
        self.size = self._of_groups(told.size).astype(np.int64)
        self.site = self._sites(regions, code)
        self._sort_out()
        self._find_homes()

    def __len__(self) -> int:
        return len(self._groups)

    @property
    def firsts(self) -> Numbers:
        """The first sample of each group."""
        return self._groups.firsts

    @cached_property
    def origin(self) -> int:
        """The time of the first sample."""
        return 0 if self.samples.time is None else int(self.tally["started"].min(initial=2**63))

    def seconds(self, times: Numbers) -> Numbers:
        return (times - np.uint64(self.origin)).astype(np.int64) * NANOSECOND

    def rows_of(self, chosen: Numbers) -> Numbers:
        """The samples in some groups."""
        return np.flatnonzero(chosen.take(self.group)) if chosen.any() else np.zeros(0, np.intp)

    @cached_property
    def thinned(self) -> tuple[Numbers, Numbers]:
        """Enough of the kept samples to show time and place, and each's share of its group."""
        kept = None if self.is_kept.all() else self.rows_of(self.is_kept)
        count = len(self.samples if kept is None else kept)
        if count <= _MOST_THINNED:
            rows = np.arange(count)
        else:  # by the golden ratio, so that they keep step with no pattern of the program's
            rows = np.sort((np.arange(_MOST_THINNED) * _GOLDEN % 1 * count).astype(np.intp))
        rows = rows if kept is None else kept[rows]
        groups = self.group[rows]
        return rows, count / max(len(rows), 1) / self.tally["samples"][groups]

    def owners(self, groups: Numbers) -> Table:
        return {"process": known(self.process[groups]), "thread": known(self.thread[groups])}

    def locations(self, groups: Numbers) -> Table:
        return {name: known(getattr(self, name)[groups]) for name in ("cpu", "core", "node")}

    def offsets(self, rows: Numbers) -> Numbers:
        """Of some samples, in their blocks; -1 if unknown."""
        if self.offset is not None or self.samples.address is None:
            return np.full(len(rows), -1) if self.offset is None else self.offset[rows]
        starts = self.start[self.group[rows]]
        return np.where(starts < 0, -1, self.samples.address[rows].view(np.int64) - starts)

    def registers(self, group: int) -> dict[str, int] | None:
        """Those of one sample of the same instruction and process."""
        samples = self._told.witnesses or self.batch.samples
        if samples.registers is None:
            return None
        is_like = samples.ip == self.ip[group]
        if samples.pid is not None:
            is_like &= samples.pid == self.process[group]
        values = samples.registers[is_like.argmax()].tolist()
        return dict(zip(REGISTERS, values, strict=True)) if is_like.any() and any(values) else None

    def _gather(self, regions: Regions, spaces: Numbers) -> Numbers:
        """Makes the groups, and returns the region of each's code. `spaces` are by context."""
        told, samples, contexts = self._told, self.samples, self.batch.samples
        space = self._of_samples(spaces) if spaces.any() else np.zeros(len(samples), np.int32)
        blocks, block, self.offset = None, told.object, told.offset
        if samples.address is not None and told.object.any():
            block, self.offset = self._completed(regions, space, samples.address)
        elif samples.address is not None:  # a group is in one block, so offsets need no column
            block, self.offset = regions.find(space, samples.address, samples.time), None
            block, blocks = regions.blocks(block, samples.address)
        places = self.offset
        if blocks and samples.address is not None:
            places = samples.address.view(np.int64)
        keys: list[Numbers | None] = [contexts.event, spaces, contexts.tid, contexts.cpu]
        keys += [contexts.ip, contexts.data_source]
        if self._details is not None:
            alike = Buckets(*(key for key in keys if key is not None))
            is_repeated = len(alike) < len(contexts)
            keys = [self._of_samples(alike.codes) if is_repeated else self._details.context]
        keys += [block, told.access, told.size, told.home, told.site]
        code = self._group_by(keys, places, regions, spaces)
        if code is None and contexts.ip is not None:
            keys.append(regions.find(space, self._of_samples(contexts.ip), samples.time))
            code = self._group_by(keys, places, regions, spaces)
        assert code is not None
        self.object, self.start = self._of_groups(block), np.full(len(self), -1)
        if blocks:
            self.object, self.start = blocks.object[self.object], blocks.start[self.object]
            for end in ("low", "high"):
                self.tally[end] = np.where(self.start < 0, -1, self.tally[end] - self.start)
        return code

    def _group_by(
        self, keys: list[Numbers | None], places: Numbers | None, regions: Regions, space: Numbers
    ) -> Numbers | None:
        """Each group's region of code; None if other code took the place of some meanwhile."""
        samples, ips = self.samples, self.batch.samples.ip
        self._groups = Buckets(*(key for key in keys if key is not None))
        self.group = self._groups.codes
        self.tally = tally(
            self.group, len(self), samples.period, samples.latency, places, samples.time
        )
        where = self._of_contexts(space), self._of_contexts(ips)
        if samples.time is None:
            return regions.find(*where, None)
        first, last = (regions.find(*where, self.tally[end]) for end in ("started", "ended"))
        return first if ips is None or np.array_equal(first, last) else None

    def _completed(
        self, regions: Regions, space: Numbers, addresses: Numbers
    ) -> tuple[Numbers, Numbers]:
        """The objects and offsets that were told, with those of the mappings for the rest."""
        told, times = self._told, self.samples.time
        rows = np.flatnonzero((told.object == 0) & (addresses != 0))
        found = regions.find(space[rows], addresses[rows], None if times is None else times[rows])
        block, blocks = regions.blocks(found, addresses[rows])
        objects, starts = told.object.astype(np.int32), blocks.start[block]
        offsets = np.full(len(space), -1) if told.offset is None else told.offset.astype(np.int64)
        objects[rows] = blocks.object[block]
        offsets[rows] = np.where(starts < 0, -1, addresses[rows].view(np.int64) - starts)
        return objects, offsets

    def _of_groups(self, column: Numbers | None, unknown: int = 0) -> Numbers:
        return np.full(len(self), unknown) if column is None else self._groups.first(column)

    def _of_contexts(self, column: Numbers | None, unknown: int = 0) -> Numbers:
        """For each group, from a column of the batch's samples, which may be only contexts."""
        if column is None or self._details is None:
            return self._of_groups(column, unknown)
        return column[self._of_groups(self._details.context)]

    def _of_samples(self, column: Numbers) -> Numbers:
        """Likewise for each sample."""
        return column if self._details is None else column[self._details.context]

    def _column(self, name: str, unknown: int) -> Numbers:
        is_known = np.array([name in each.fields for each in self.batch.events], bool)[self.event]
        column = getattr(self.batch.samples, name)
        return np.where(is_known, self._of_contexts(column, unknown), unknown)

    def _sites(self, regions: Regions, code: Numbers) -> Numbers:
        """A site that was told, but has no file, gives way to one that has."""
        told = self._of_groups(self._told.site)
        places = Buckets(code, self.ip, told)
        sites = []
        columns = (places.first(column).tolist() for column in (code, self.ip, told))
        for region, ip, site in zip(*columns, strict=True):
            at = regions.code(region, ip)
            is_better = self.sites.addresses[site].path.startswith("[") and at.path[0] != "["
            sites.append(
                self.sites.site(at, 0, 0, 0, 0) if ip and (is_better or not site) else site
            )
        return np.array(sites, np.int64)[places.codes]

    def _sort_out(self) -> None:
        roles, told = roles_of(self.batch.events, self.event), self._told.access
        self.is_fault = roles == "faults"
        self.sampler = self._sampler(np.isin(roles, HARDWARE).any())
        self.is_timed, self.counts_accesses = self.sampler == "timer", self.sampler == "hardware"
        decoded = self.object != 0 if told is None else self._of_groups(told)
        charged = charges(self.sampler, roles, self.data_source, decoded, self.setting.machine)
        self.is_kept, self.access, self.assumed, self.unit = charged
        self.is_access = self.access != 0
        self.memtime = charged.memtime(self.tally["burden"], self.tally["untimed"])

    def _sampler(self, has_hardware: np.bool_) -> str:
        """Page faults are the costs only of a file that has nothing better."""
        roles = {event.role for event in self.batch.events}
        if has_hardware:
            return "hardware"
        if "timer" in roles and (self._told.access is not None or not self.is_fault.any()):
            return "timer"
        return "faults" if self.is_fault.any() and roles.isdisjoint(HARDWARE) else "hardware"

    def _find_homes(self) -> None:
        """Where memory served a sample, its data source may tell the node."""
        home = self._of_groups(self._told.home, -1).astype(np.int64)
        from_memory, is_remote = served.is_from_memory(self.sources), self.sources.remote
        nodes = set(self.setting.cpus.nodes.values())
        other = np.where(self.node >= 0, sum(nodes) - self.node, -1) if len(nodes) == 2 else -1
        inferred = np.where(is_remote, other, self.node)
        self.home = np.where((home < 0) & from_memory, inferred, home)
        is_placed = (home >= 0) & (self.node >= 0)
        is_silent = self.sources.level == 0
        self.is_remote = np.where(is_silent, is_placed & (home != self.node), is_remote)
        is_vague = self.sources.level >= Level.BEYOND_L1
        self.knows_remote = (~is_silent & ~is_vague) | is_placed
        if is_vague.any() and not (from_memory | self.is_remote).any():
            self.knows_remote = is_placed  # this source never says where a miss was served


def _spaces_of_contexts(batch: Batch, details: Details) -> tuple[list[Space], Numbers] | None:
    """None if contexts will not do: one outlasts an exec, or registers go with instructions."""
    if details.registers is not None:
        return None
    spaces, space = address_spaces(batch)
    if details.time is None or len(spaces) == len({each.pid for each in spaces}):
        return spaces, space
    times = tally(details.context, len(batch.samples), None, None, None, details.time)
    first, last = (
        address_spaces(replace(batch, samples=replace(batch.samples, time=times[end])))
        for end in ("started", "ended")
    )
    return first if np.array_equal(first[1], last[1]) else None


def unattributed(samples: int) -> Attribution:
    sites, nothing = Sites(), np.zeros(1, np.int64)
    objects = Objects([Origin(Storage.UNKNOWN)], nothing, nothing, nothing)
    return Attribution(sites, Names(sites), objects, np.zeros(samples, np.uint8))


def _looked_up(table: Mapping[int, int], keys: Numbers) -> Numbers:
    values = Buckets(keys)
    found = [table.get(key, -1) for key in values.first(keys).tolist()]
    return np.array(found, np.int64)[values.codes]
