"""All the tables of a sampled run."""

from collections.abc import Iterator

import msgspec
import numpy as np

from whymiss.machine import Machine
from whymiss.pipeline.sampled.buckets import Buckets
from whymiss.pipeline.sampled.costs import costs_table, sample_tables, threads_table
from whymiss.pipeline.sampled.inputs import Counts
from whymiss.pipeline.sampled.placement import placement_tables
from whymiss.pipeline.sampled.regions import unreadable
from whymiss.pipeline.sampled.sharing import Sharing
from whymiss.pipeline.sampled.survey import Survey
from whymiss.pipeline.sampled.timeline import timeline_table
from whymiss.pipeline.sampled.walks import Walks
from whymiss.pipeline.tabulate.columns import attributes
from whymiss.profile.writer import Run, Table

_WORTH_A_NOTE = 0.02  # share of memory time
_MOST_MISSING = 3


def tabulate(survey: Survey, counts: Counts | None) -> Run:
    setting, labels = survey.setting, survey.labels
    walks = Walks(survey)
    sharing = Sharing(survey, walks)
    tables = {
        "estimates": _estimates(survey, setting.estimate) if setting.estimate else {},
        "costs": costs_table(survey, walks, sharing),
        **sample_tables(survey),
        "sharing": sharing.table(),
        **placement_tables(survey),
        "threads": threads_table(survey),
        "timeline": timeline_table(survey, counts),
        "fields": labels.fields_table(),
        "source_files": labels.source_files_table(survey.site),
        "allocation_stacks": labels.allocation_stacks_table(survey.sites),
        # These two come after the names: damaged debug info shows only when it is read.
        "objects": labels.objects_table(),
        "notes": {"note": [*setting.notes, *_missing(survey), *survey.names.notes()]},
        "processes": _processes(survey),
        "sample_events": _events(survey),
        "runs": {
            **attributes([setting], "source", "exit_status", "partial", "seconds"),
            "command": [list(setting.command)],
            "host": [setting.rank and setting.rank.host],
            "machine_json": [msgspec.json.encode(setting.machine).decode()],
            "sampler": [survey.sampler],
            "samples": [int(survey.tally["samples"][survey.is_kept].sum())],
            **attributes([survey.batch if setting.counts_losses else None], "lost", "throttled"),
        },
    }
    return Run(setting.machine.name, tables, setting.rank)


def _estimates(survey: Survey, machine: Machine) -> Table:
    from whymiss.pipeline.sampled.estimate import estimates_table

    return estimates_table(survey, machine)


def _processes(survey: Survey) -> Table:
    """Each with the last program that it ran."""
    spaces = list({space.pid: space for space in survey.spaces if space.pid >= 0}.values())
    return {
        "process": [space.pid for space in spaces],
        **attributes(spaces, "pid", "parent", "executable"),
    }


def _events(survey: Survey) -> Table:
    events = survey.batch.events
    used = survey.tally["samples"] * (survey.is_kept | survey.is_fault)
    return {
        "event": [event.name for event in events],
        **attributes(events, "role"),
        "samples": np.bincount(survey.event, used, len(events)),
        "latency_threshold": [event.latency_threshold or None for event in events],
        "limits": [event.limits or None for event in events],
    }


def _missing(survey: Survey) -> Iterator[str]:
    """The files that would have named much, but could not be read."""
    sites = Buckets(survey.site)
    costs: dict[str, float] = {}
    # Without its code, a timer's sample has no memory time.
    weights = survey.tally["weight"] * survey.is_kept if survey.is_timed else survey.memtime
    for site, weight in zip(sites.first(survey.site), sites.sum(weights), strict=True):
        path = survey.sites.addresses[site].path
        costs[path] = costs.get(path, 0) + weight
    problems = survey.binaries.problems
    missing = sorted(problems, key=lambda path: -costs.get(unreadable(path), 0))
    least = _WORTH_A_NOTE * weights.sum()
    told = [
        f"{path} {problems[path]}" for path in missing if costs.get(unreadable(path), 0) > least
    ]
    remedy = "`whymiss import --binary` takes a copy of a file that ran."
    if survey.setting.seconds is not None:  # which no file tells
        remedy = "Start the program again from files that stay in place."
    if told:
        yield f"Some code and variables have no names: {'; '.join(told[:_MOST_MISSING])}. {remedy}"
