"""Replays a trace with and without changes, and compares."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from msgspec import structs

from whymiss.advise.changes import LEARNT, PLACEMENTS, Change, Verb
from whymiss.advise.timing import WORK, Workload, gain
from whymiss.errors import WhymissError
from whymiss.pipeline.binding import cpu_order
from whymiss.pipeline.model import Model
from whymiss.pipeline.outcome import Outcome
from whymiss.pipeline.replay import replay_recording
from whymiss.pipeline.tabulate import tabulate
from whymiss.pipeline.tabulate.columns import charged_sites
from whymiss.profile.writer import Column, Run, Table
from whymiss.simulate import Results
from whymiss.simulate.paging import SMALL_PAGE
from whymiss.trace import container
from whymiss.trace.recording import Recording
from whymiss.whatif.distributions import distribution_table
from whymiss.whatif.homes import learn, rows_of
from whymiss.whatif.planner import Experiment
from whymiss.whatif.plans import make_plans
from whymiss.whatif.variables import Directory


def try_changes(
    path: Path,
    models: Sequence[Model],
    changes: Sequence[Change],
    progress: Callable[[int], None] | None = None,
) -> list[Run]:
    """For each model, the run with all the changes, and tables of the run without them."""
    recording, progress = open_recording(path, "--what-if"), progress or (lambda accesses: None)
    directory = Directory(recording.sites, recording.names, recording.names.origins)
    plans, notes = make_plans([each for each in changes if each.verb != Verb.THREADS], directory)
    _check_machines(models, changes)
    experiments = [Experiment(plans) for _ in models]
    changed = [_changed(*each, changes) for each in zip(models, experiments, strict=True)]
    verbs = {change.verb for change in changes}

    baselines: list[Outcome] = []
    if verbs & {*LEARNT}:
        # Until something is learnt, those changes do nothing. With no others, that is the baseline.
        rehearsals = replay_recording(recording, changed, progress)
        for experiment, rehearsal in zip(experiments, rehearsals, strict=True):
            _learn(experiment, rehearsal.results)
        baselines = rehearsals if verbs <= {*LEARNT} else []
    outcomes = replay_recording(recording, changed if baselines else [*changed, *models], progress)
    baselines = baselines or outcomes[len(models) :]

    return [
        _compare(before, after, experiment, changes, notes)
        for before, after, experiment in zip(baselines, outcomes, experiments, strict=False)
    ]


def open_recording(path: Path, option: str) -> Recording:
    if not container.is_trace(path):
        raise WhymissError(
            f"{path} is not a trace with names, so {option} cannot be tried on it; make one with "
            "`whymiss record`."
        )
    return Recording(path)


def _check_machines(models: Sequence[Model], changes: Sequence[Change]) -> None:
    machines = [model.machine for model in models]
    bindings = [change for change in changes if change.verb == Verb.THREADS]
    if len({change.subject.lower() for change in bindings}) > 1:
        raise bindings[-1].refusal(
            "threads can be bound in only one way; try each in its own replay."
        )
    for change in changes:
        if change.verb in PLACEMENTS and all(machine.nodes == 1 for machine in machines):
            raise change.refusal(f"{machines[0].name} has one node; name another with --machine.")
        for machine in machines:
            if change.verb == Verb.THREADS:
                cpu_order(machine, change.subject)
            if change.verb == Verb.BIND and 1 < machine.nodes <= change.options["node"]:
                raise change.refusal(
                    f"{machine.name} has no such node; choose from 0 to {machine.nodes - 1}."
                )
            if change.verb == Verb.HUGE_PAGES and machine.page_size != SMALL_PAGE:
                raise change.refusal(
                    f"only machines with 4 KiB pages have huge ones here, and {machine.name} has "
                    "others; name another with --machine."
                )


def _changed(model: Model, experiment: Experiment, changes: Sequence[Change]) -> Model:
    for change in changes:
        if change.verb == Verb.THREADS:
            model = replace(model, bind=change.subject)
        if change.verb == Verb.HUGE_PAGES and model.machine.huge_pages == "never":
            model = replace(model, machine=structs.replace(model.machine, huge_pages="madvise"))
    return replace(model, build=experiment.build)


def _learn(experiment: Experiment, results: Results) -> None:
    for plan, process in experiment.pages:
        if plan.placement and plan.placement.verb in LEARNT:
            objects = experiment.objects(results.origins, plan)
            traffic = rows_of(results.placement.page_traffic, objects, process)
            phases = rows_of(results.placement.first_touches, objects, process)["phase"]
            if len(traffic["address"]):
                experiment.learnt[plan, process] = learn(plan.placement.verb, traffic, phases)


def _compare(
    before: Outcome,
    after: Outcome,
    experiment: Experiment,
    changes: Sequence[Change],
    notes: list[str],
) -> Run:
    notes = [*after.notes, *notes, *sorted(set(_notes(before, after, experiment)))]
    baseline, run = tabulate(before, before.rank), tabulate(replace(after, notes=notes), after.rank)
    changed = _with_recorded_work(Workload.of(run, after.machine), before.results, after.results)
    changed = _initialised_locally(changed, after.results, experiment)
    low, high = gain(Workload.of(baseline, before.machine), changed)
    texts = list(dict.fromkeys(change.text for change in changes))
    nodes = after.machine.nodes
    tables = comparison(before, baseline, after, texts, low, high)
    tables["distributions"] = distribution_table(experiment, before.results, after.results, nodes)
    return run._replace(tables={**run.tables, **tables})


def comparison(
    before: Outcome, baseline: Run, after: Outcome, texts: list[str], low: float, high: float
) -> dict[str, Table]:
    """What a changed run holds of the run without the changes, and of their gain."""
    return {
        "baseline_costs": {**baseline.tables["costs"], "object_id": _renumbered(before, after)},
        "baseline_node_traffic": baseline.tables["node_traffic"],
        "what_ifs": {
            "change": texts,
            "gain_low": [low] * len(texts),
            "gain_high": [high] * len(texts),
        },
    }


def _with_recorded_work(workload: Workload, before: Results, after: Results) -> Workload:
    """A vector that a change tears apart makes several accesses, but is still one instruction."""
    sites = 1 + max(int(each.rows["site"].max(initial=0)) for each in (before, after))
    recorded, made = (
        np.bincount(each.rows["site"], each.rows["loads"] + each.rows["stores"], sites)
        for each in (before, after)
    )
    shares = np.where(made > recorded, recorded / made.clip(1), 1)[after.rows["site"]]
    return workload.changed(**{name: workload.column(name) * shares for name in WORK})


def _initialised_locally(workload: Workload, results: Results, experiment: Experiment) -> Workload:
    """`first-touch` hands a serial initialisation to the pages' users, to whom none is remote."""
    rows, touches = results.rows, results.placement.first_touches
    sites = charged_sites(rows)
    remote = np.zeros(len(sites))
    for plan in {plan for plan in experiment.plans.values() if Verb.FIRST_TOUCH in plan.changes}:
        objects = experiment.objects(results.origins, plan)
        for site in np.unique(touches["site"][np.isin(touches["object"], objects)]):
            wanted = np.isin(rows["object"], objects) & (sites == site)
            if len(np.unique(rows["thread"][wanted])) == 1:
                remote[wanted] = rows["remote_dram"][wanted]
    if not remote.any():
        return workload
    costs = workload.costs
    return workload.changed(
        local_dram=costs["local_dram"] + remote, remote_dram=costs["remote_dram"] - remote
    )


def _notes(before: Outcome, after: Outcome, experiment: Experiment) -> Iterator[str]:
    if before.machine.huge_pages != after.machine.huge_pages:
        yield (
            f"{before.machine.name} has transparent huge pages switched off, so the change was "
            "simulated with them set to madvise."
        )
    rows: dict[str, int] = {}
    for plan, most in experiment.most_rows.items():
        rows[plan.name] = max(most if plan.layout.columns else 2, rows.get(plan.name, 0))
    for name in {plan.name for plan in experiment.plans.values()}:
        if name not in rows:
            yield f"The program never accessed {name}, so changing it did nothing."
        elif rows[name] < 2:
            yield f"No block of {name} holds two rows of that length; give a shorter row."


def _renumbered(before: Outcome, after: Outcome) -> Column:
    """Objects are numbered as they appear, which threads' timing can change."""
    numbers = {origin: number for number, origin in enumerate(after.results.origins)}
    ids = np.array([numbers.get(origin, -1) for origin in before.results.origins], np.int64)
    return np.ma.masked_less(ids[before.results.rows["object"]], 0)
