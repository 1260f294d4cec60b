"""Feeds the sampled addresses to the cache model, each on its own core."""

import numpy as np

from whymiss.events.objects import FrameLayout
from whymiss.events.records import RECORD_FIELDS, Kind, tag
from whymiss.events.sites import CodeAddress, Sites
from whymiss.machine import Machine
from whymiss.pipeline.sampled.buckets import Buckets
from whymiss.pipeline.sampled.inputs import Access, Numbers
from whymiss.pipeline.sampled.survey import Survey
from whymiss.profile.writer import Table
from whymiss.simulate import Simulator

_MOST_SAMPLES = 2_000_000
_TURN = 1024  # samples, within which each thread's are run together
_ADDRESS_LIMIT = 1 << 47


def estimates_table(survey: Survey, machine: Machine) -> Table:
    samples = survey.samples
    if samples.address is None:
        return {}
    rows = survey.rows_of(survey.is_access)[:_MOST_SAMPLES]
    rows = rows[(samples.address[rows] != 0) & (samples.address[rows] < _ADDRESS_LIMIT)]
    if samples.time is not None:
        rows = rows[np.argsort(samples.time[rows], kind="stable")]
    if not len(rows):
        return {}
    # The model knows no objects here, so a site stands for each.
    groups, sites = survey.group[rows], Sites()
    objects = Buckets(survey.object[groups])
    for _ in range(len(objects)):
        sites.add(CodeAddress("", 0), 1, 0, 0)
    records = np.empty(len(rows), RECORD_FIELDS)
    records["value"] = samples.address[rows]
    records["tag"] = (objects.codes + 1) * tag(Kind.LOAD, 1)
    records["tag"] += (survey.access[groups] == Access.STORE) * np.uint32(Kind.STORE)
    simulator = Simulator(machine, sites, lambda _: FrameLayout([]))
    _play(simulator, machine, survey, groups, records)

    counts, last = simulator.results().rows, len(machine.caches)
    columns = {
        "l1_misses": "l1_misses",
        "llc_misses": f"l{last}_misses",
        "llc_cold": f"l{last}_cold",
    }
    if machine.tlbs:
        columns["tlb_misses"] = f"tlb{len(machine.tlbs)}_misses"
    return {
        **survey.labels.objects(objects.first(survey.object[groups])),
        "estimated_on": [machine.name] * len(objects),
        "samples": objects.sum(),
        **{
            name: np.bincount(counts["site"], counts[own], len(objects) + 1)[1:]
            for name, own in columns.items()
        },
    }


def _play(
    simulator: Simulator, machine: Machine, survey: Survey, groups: Numbers, records: Numbers
) -> None:
    """A CPU that the machine lacks shares one that it has."""
    core = np.select([survey.core >= 0, survey.cpu >= 0], [survey.core, survey.cpu], survey.thread)
    cores, processes = core[groups] % machine.cores, Buckets(survey.space[groups])
    spaces = [simulator.add_space() for _ in range(len(processes))]
    for number, space in enumerate(spaces):
        simulator.memory.add_space(space, number)
    runners = Buckets(processes.codes, cores)
    places = zip(
        runners.first(processes.codes).tolist(), runners.first(cores).tolist(), strict=True
    )
    threads = [simulator.add_thread(spaces[process], process, cpu, cpu) for process, cpu in places]
    order = np.lexsort([runners.codes, np.arange(len(records)) // _TURN])
    records, runner = records[order], runners.codes[order]
    starts = np.flatnonzero(np.diff(runner, prepend=-1)).tolist()
    for start, end in zip(starts, [*starts[1:], len(records)], strict=True):
        threads[runner[start]].run(records[start:].ctypes.data, end - start)
    for thread in threads:
        thread.finish()
