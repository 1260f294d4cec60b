"""A sampled run, as a lookout sees it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from whymiss.monitor.gauge import NAMED_OBJECTS
from whymiss.monitor.readings import Counts, Figures, Traffic, Variable, top_variables
from whymiss.pipeline.native.harvest import Harvest
from whymiss.pipeline.native.touches import Touches
from whymiss.pipeline.sampled import served
from whymiss.pipeline.sampled.charges import charges, roles_of
from whymiss.pipeline.sampled.inputs import Access, Setting
from whymiss.profile.writer import Run
from whymiss.sampling.data_source import decode
from whymiss.sampling.samples import Batch
from whymiss.text import printable


class Sampling:
    """Its counts are of samples, and are always up to date."""

    is_surveying = False

    def __init__(self, harvest: Harvest, setting: Setting) -> None:
        self._harvest, self._setting = harvest, setting
        self._by_object: defaultdict[int, Counts] = defaultdict(Counts)
        self._traffic: Counter[tuple[int, int, bool]] = Counter()
        self._is_due = False
        harvest.on_samples = self._count

    @property
    def is_paused(self) -> bool:
        return self._harvest.is_paused

    def set_paused(self, is_paused: bool) -> None:
        self._harvest.is_paused = is_paused

    def begin_survey(self) -> None:
        self._is_due = True

    def survey(self, seconds: float = 0) -> bool:
        was_due, self._is_due = self._is_due, False
        return was_due

    def _count(self, batch: Batch, touches: Touches) -> None:
        samples, roles = batch.samples, roles_of(batch.events, batch.samples.event)
        assert samples.period is not None and samples.cpu is not None
        data_source, latency = (
            np.zeros_like(samples.period) if column is None else column
            for column in (samples.data_source, samples.latency)
        )
        sampler = "timer" if samples.data_source is None else "hardware"
        charged = charges(sampler, roles, data_source, touches.access, self._setting.machine)
        seconds = charged.memtime(samples.period * latency, samples.period * (latency == 0))
        is_kept, is_store = charged.access != 0, charged.access & Access.STORE != 0
        homes = np.where(served.may_be_from_memory(decode(data_source)), touches.home, -1)
        keys = np.column_stack([touches.object, samples.cpu, homes, is_store])[is_kept]
        groups, rows = np.unique(keys, axis=0, return_inverse=True)
        sums = np.bincount(rows).tolist(), np.bincount(rows, seconds[is_kept]).tolist()
        for (object, cpu, home, stores), count, time in zip(groups.tolist(), *sums, strict=True):
            node = self._setting.cpus.nodes.get(cpu, 0)
            placed = {"local_dram" if home == node else "remote_dram": count} if home >= 0 else {}
            loads = 0 if stores else count
            self._by_object[object] += Counts(loads, count - loads, memtime=time, **placed)
            if placed:
                self._traffic[node, home, bool(stores)] += count

    def figures(self) -> Figures:
        harvest, counts, traffic = self._harvest, self._by_object, self._traffic
        name_of, origins = harvest.registry.name_of, harvest.registry.objects.origins
        costliest = sorted(counts, key=lambda object: -counts[object].memtime)[:NAMED_OBJECTS]
        variables = (Variable(printable(name_of(origins[n])), counts[n]) for n in costliest)
        return Figures(
            harvest.command,
            self._setting.machine,
            *(harvest.threads, harvest.seconds, harvest.samples, harvest.left_out),
            sum(counts.values(), Counts()),
            top_variables(variables),
            [
                Traffic(node, home, traffic[node, home, False], traffic[node, home, True])
                for node, home in sorted({key[:2] for key in traffic})
            ],
            self._setting.source,
        )

    def runs_so_far(self, note: str) -> Sequence[Run]:
        setting = replace(self._setting, notes=[*self._setting.notes, note])
        return [self._harvest.run(setting)]
