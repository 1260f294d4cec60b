"""Hands the requests of a memory-bus trace straight to each model's controller."""

from collections.abc import Sequence
from dataclasses import replace

from whymiss.events.journal import Birth, Ending
from whymiss.events.sites import Sites
from whymiss.pipeline.job import Job, Progress
from whymiss.pipeline.model import Model
from whymiss.pipeline.tabulate import tabulate
from whymiss.profile.writer import Run
from whymiss.simulate.bus.controller import Controller
from whymiss.trace.bus.reader import BusTrace
from whymiss.trace.names import StoredNames


def replay_bus(trace: BusTrace, models: Sequence[Model], progress: Progress) -> list[Run]:
    """Every request goes to the first node."""
    sites = Sites()
    jobs = [Job(model, sites, StoredNames(sites), None) for model in models]
    controllers = [Controller(model.machine.dram_or_default) for model in models]
    served = 0
    for batch in trace.batches():
        for controller, model in zip(controllers, models, strict=True):
            controller.serve(batch.on(model.machine), trace.has_times)
        progress(served := served + len(batch.requests))
    return [_run(trace, *each) for each in zip(jobs, controllers, strict=True)]


def _run(trace: BusTrace, job: Job, controller: Controller) -> Run:
    pids = trace.owners.pids if trace.owners else [None]
    for process, pid in enumerate(pids):
        job.register(Birth(process, pid or 0, 0, trace.path))
    outcome = job.outcome([trace.path], Ending(partial=False, notes=trace.notes))
    results = replace(outcome.results, dram=controller.usage())
    run = tabulate(replace(outcome, results=results, source=trace.format))
    del run.tables["levels"]  # the trace says nothing of the caches
    run.tables["processes"] = {"process": range(len(pids)), "pid": pids}
    if trace.owners:
        run.tables["bus_pages"] = trace.owners.pages()
    return run
