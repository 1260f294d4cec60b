"""The tables of samples, of their costs by instruction, and of threads."""

import numpy as np

from whymiss.events.sites import CodeAddress
from whymiss.pipeline.sampled import served
from whymiss.pipeline.sampled.buckets import Buckets, known
from whymiss.pipeline.sampled.charges import NANOSECOND
from whymiss.pipeline.sampled.inputs import Access, Numbers
from whymiss.pipeline.sampled.sharing import VERDICTS, Sharing
from whymiss.pipeline.sampled.survey import Survey
from whymiss.pipeline.sampled.walks import Walks
from whymiss.pipeline.tabulate.columns import attributes, distinct_numbers, taken
from whymiss.profile.writer import Coded, Column, Table

_KINDS = None, "load", "store", "modify"  # by Access
_FEW_FAULTS = 8  # pages for each


def sample_rows_table(survey: Survey) -> Table:
    """The view `samples` joins it with the groups."""
    samples = survey.samples
    rows = slice(None) if survey.is_kept.all() else survey.rows_of(survey.is_kept)
    columns = {
        "group_id": survey.group,
        "timestamp": samples.time,
        "address": samples.address,
        "latency": samples.latency,
        "period": samples.period,
        "block_offset": survey.offset,
        "element": survey.element,
    }
    return {name: each[rows] for name, each in columns.items() if each is not None}


def sample_tables(survey: Survey) -> dict[str, Table]:
    groups = np.flatnonzero(survey.is_kept)
    has_source = survey.data_source != 0
    every_group: dict[str, Column] = {
        "group_id": np.arange(len(survey)),
        "event": Coded([event.name for event in survey.batch.events], survey.event),
        "ip": known(survey.ip, survey.ip != 0),
        "kind": Coded([*_KINDS, "fault"], np.where(survey.is_fault, len(_KINDS), survey.access)),
        **served.source_columns(survey.sources, survey.is_remote),
        "data_source": known(survey.data_source, has_source),
        "locked": known(survey.sources.locked, has_source & (survey.sources.level != 0)),
        "remote": known(survey.is_remote, survey.knows_remote),
        "home": known(survey.home),
        "block_start": known(survey.start),
        **{name: survey.tally[name] for name in ("samples", "timed", "cycles", "squares")},
        "memtime": survey.memtime,
        "assumed_latency": survey.assumed,
        "unit": np.full(len(survey), survey.unit),
        "is_timer": np.full(len(survey), survey.is_timed),
        "origin": np.full(len(survey), survey.origin, np.uint64),
    }
    code = _code(survey, survey.site[groups])
    objects = survey.labels.objects(survey.object[groups])
    names = objects["object"]
    assert isinstance(names, Coded)
    is_access = survey.is_access[groups]
    return {
        "sample_rows": sample_rows_table(survey),
        "sample_groups": {
            **{name: taken(column, groups) for name, column in every_group.items()},
            **survey.owners(groups),
            **survey.locations(groups),
            **{name: code[name] for name in ("function", "file", "line", "module")},
            "instruction": code["address"],
            "object": Coded(
                [*names.values, None], np.where(is_access, names.codes, len(names.values))
            ),
            "object_id": known(survey.object[groups], is_access),
        },
    }


def costs_table(survey: Survey, walks: Walks, sharing: Sharing) -> Table:
    groups = np.flatnonzero(survey.is_access)
    rows = Buckets(
        *(c[groups] for c in (survey.process, survey.thread, survey.site, survey.object))
    )
    firsts = rows.first(groups)
    low, high, step = _grids(survey.tally[groups], rows)
    objects, sizes = survey.object[firsts], walks.size[firsts]
    remote = rows.sum((survey.memtime * survey.is_remote)[groups])
    return {
        **survey.owners(firsts),
        **_code(survey, survey.site[firsts]),
        **survey.labels.objects(objects),
        "field": survey.labels.fields(objects, low, high, step, sizes.clip(1)),
        "samples": rows.sum(survey.tally["samples"][groups]),
        "memtime": rows.sum(survey.memtime[groups]),
        "remote_memtime": known(remote, rows.sum(survey.knows_remote[groups]) > 0),
        **measures(survey, groups, rows, np.ones(len(groups))),
        **_contention(survey, sharing, groups, rows),
        "access_size": known(sizes, sizes > 0),
        "offset_low": known(low),
        "offset_high": known(high),
        "offset_step": known(step, low >= 0),
        "stride": known(walks.stride[firsts], walks.has_stride[firsts]),
        "huge_pages": _in_huge_pages(survey, objects, high - low),
        "loop": known(walks.loop[firsts], walks.loop[firsts] != 0),
    }


def measures(survey: Survey, groups: Numbers, rows: Buckets, shares: Numbers) -> Table:
    """The counts that hardware gives, for buckets of shares of groups."""
    if not survey.counts_accesses:
        return {}
    sums, sources = survey.tally, survey.sources

    def total(is_such: Numbers, can_tell: Numbers | bool, column: str = "weight") -> Numbers:
        amounts = np.rint(rows.sum((sums[column] * is_such)[groups] * shares))
        return known(amounts, rows.sum(np.broadcast_to(can_tell, len(survey))[groups]) > 0)

    roles = {event.role for event in survey.batch.events}
    is_load, is_store = survey.access == Access.LOAD, survey.access == Access.STORE
    misses, from_memory = served.misses(sources), served.is_from_memory(sources)
    # A miss in the last cache whose origin is not given may or may not have gone to memory.
    tells_memory = misses["llc_misses"][1] & (from_memory | ~misses["llc_misses"][0])
    timed = rows.sum(sums["timed"][groups] * shares)
    return {
        "loads": total(is_load, bool(is_load.any() or roles & {"loads", "accesses"})),
        "stores": total(is_store, bool(is_store.any() or roles & {"stores", "accesses"})),
        **{name: total(*misses[name]) for name in misses},
        "local_dram": total(from_memory & ~survey.is_remote, tells_memory),
        "remote_dram": total(from_memory & survey.is_remote, tells_memory),
        "latency": known(rows.sum(sums["cycles"][groups] * shares) / timed.clip(1e-9), timed > 0),
    }


def threads_table(survey: Survey) -> Table:
    groups = np.flatnonzero(survey.is_kept & (survey.thread >= 0))
    rows = Buckets(survey.process[groups], survey.thread[groups])
    sums, firsts = survey.tally[groups], rows.first(groups)
    cpus = Buckets(survey.cpu)
    on_cpu = cpus.firsts[cpus.codes]  # one group stands for each CPU
    names = {task.tid: task.name for task in survey.batch.tasks if task.name}
    ids = zip(survey.process[firsts].tolist(), survey.thread[firsts].tolist(), strict=True)
    table: dict[str, Column] = {
        **survey.owners(firsts),
        **survey.locations(rows.heaviest(on_cpu[groups], sums["samples"])),
        "name": [names.get(tid, names.get(pid)) for pid, tid in ids],
        "samples": rows.sum(sums["samples"]),
    }
    if survey.samples.time is not None:
        table["started"] = survey.seconds(rows.reduce(np.minimum, sums["started"]))
        table["ended"] = survey.seconds(rows.reduce(np.maximum, sums["ended"]))
    if survey.is_timed:
        table["cpu_seconds"] = rows.sum(sums["weight"]) * NANOSECOND
    return table


def _in_huge_pages(survey: Survey, objects: Numbers, spans: Numbers) -> Numbers:
    """An object that was used all over, but had few page faults, is in huge pages."""
    count = len(survey.objects.origins)
    faults = np.bincount(survey.object, survey.tally["weight"] * survey.is_fault, count)[objects]
    return known(faults * survey.setting.machine.page_size * _FEW_FAULTS < spans, faults > 0)


def _contention(survey: Survey, sharing: Sharing, groups: Numbers, rows: Buckets) -> Table:
    is_contended = served.is_contended(survey.sources)
    if not survey.sources.snoop.any():
        return {}
    weights = survey.tally["weight"]
    shares = {f"{kind}_sharing_misses": sharing.misses(kind) for kind in filter(None, VERDICTS)}
    if survey.samples.address is None:
        shares = {}
    shares["contended"] = is_contended
    return {name: np.rint(rows.sum((weights * each)[groups])) for name, each in shares.items()}


def _code(survey: Survey, sites: Numbers) -> dict[str, Coded]:
    numbers, codes = distinct_numbers(sites)
    locations = list(map(survey.labels.locate, numbers))
    columns = attributes(locations, "function", "file", "line", "module")
    places = [survey.sites.addresses[site] for site in numbers]
    columns["address"] = [address or None for _, address in places]
    columns["outer_function"] = [
        (location and location.line and _outer_function(survey, place)) or name
        for place, location, name in zip(places, locations, columns["function"], strict=True)
    ]
    return {name: Coded(values, codes) for name, values in columns.items()}


def _outer_function(survey: Survey, place: CodeAddress) -> str | None:
    module = survey.modules[place.path]
    start = module.elf.function_at(place.address) if module else None
    if start is None:
        return None
    return survey.names.function_name(survey.sites.function(place._replace(address=start)))


def _grids(sums: Numbers, rows: Buckets) -> tuple[Numbers, Numbers, Numbers]:
    """Of the known offsets. Without any, the low and the high one are -1."""
    has_offsets = sums["low"] >= 0
    high = rows.reduce(np.maximum, sums["high"])
    low = rows.reduce(np.minimum, np.where(has_offsets, sums["low"], high[rows.codes]))
    steps = np.gcd(sums["step"], (sums["low"] - low[rows.codes]) * has_offsets)
    return low, high, rows.reduce(np.gcd, steps)
