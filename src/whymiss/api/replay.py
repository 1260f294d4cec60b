"""Simulates traces."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from whymiss.advise.changes import Change, parse_change
from whymiss.api import arguments
from whymiss.api.arguments import Name, OneOrMore, Size
from whymiss.api.balance import replay_policy
from whymiss.api.observer import Observer
from whymiss.api.profile import Profile
from whymiss.api.together import co_runs, is_co_run
from whymiss.errors import WhymissError
from whymiss.profile.destination import Destination

if TYPE_CHECKING:
    from whymiss.pipeline.model import Model
    from whymiss.probes.loading import Sources
    from whymiss.probes.probing import Probing
    from whymiss.profile.writer import Run

NO_TRACE = "Name a trace to replay; `whymiss record -- PROGRAM` makes one."


def replay(
    trace: OneOrMore,
    *,
    machine: OneOrMore | None = None,
    what_if: str | Sequence[str] | None = None,
    balance: str | None = None,
    interval: float | None = None,
    slow_cpu: str | Sequence[str] | None = None,
    together: bool = False,
    reuse: bool = False,
    probes: "Sources" = (),
    bind: str = arguments.DEFAULT_BIND,
    section_size: Size = 64,
    dram: bool = False,
    ranks_per_machine: int | None = None,
    format: str | None = None,
    page_table: Name | None = None,
    output: Name | None = None,
    force: bool = False,
    observer: Observer | None = None,
) -> Profile:
    """Profiles a trace, or those of a job's ranks. The options are those of `whymiss replay`."""
    traces, observer = list(map(Path, arguments.texts(trace))), observer or Observer()
    specs, what_if = arguments.texts(machine) or [arguments.HOST], arguments.texts(what_if)
    if not traces:
        raise WhymissError(NO_TRACE)
    if what_if and reuse:
        raise WhymissError("--reuse measures the program as it is; leave out --what-if.")
    if what_if and probes:
        raise WhymissError("Probes see the program as it is; leave out --what-if.")
    if page_table and (what_if or balance):
        raise WhymissError("--page-table is for an HMTT trace, replayed as it is; leave it out.")
    policy = replay_policy(balance, interval, what_if=what_if, reuse=reuse, probe=probes)
    machines, changes = arguments.load_machines(specs), list(map(parse_change, what_if))
    side_by_side = is_co_run(
        len(traces),
        together,
        changes,
        reuse=reuse,
        probe=probes,
        balance=balance,
        slow_cpu=slow_cpu,
        ranks_per_machine=ranks_per_machine,
        format=format,
        page_table=page_table,
    )
    kernel_trace = arguments.optional_path(page_table)
    destination = Destination.checked(traces[0].stem, arguments.optional_path(output), force)

    from whymiss.advise.findings import add_findings
    from whymiss.profile.writer import write_profile
    from whymiss.trace.recording import ranks_of

    if probing := arguments.probing_of(probes):
        probing.require(traces)
    runs = []
    common = arguments.words(bind=bind, ranks_per_machine=ranks_per_machine, what_if=what_if)
    common += arguments.words(dram=dram, slow_cpu=(slow := arguments.texts(slow_cpu)))
    if side_by_side:
        models = [arguments.model_of(each, None, None, bind, section_size) for each in machines]
        runs = co_runs(traces, models, specs, changes, observer.count)
    for file, rank in () if side_by_side else zip(traces, ranks_of(traces), strict=True):
        models = [
            _slowed(
                arguments.model_of(each, rank, ranks_per_machine, bind, section_size, dram), slow
            )
            for each in machines
        ]
        if probing:
            models[0] = probing.attach(models[0], rank)
        if policy:
            from whymiss.whatif.balancing import try_policy

            simulated = try_policy(file, models, policy, interval, observer.count)
        else:
            simulated = _simulate(
                file, models, changes, reuse, format, kernel_trace, observer.count, probing
            )
        for run, model, spec in zip(simulated, models, specs, strict=True):
            again = [*arguments.words(machine=spec), *common]
            add_findings(run, model.machine, str(file), replay_options=again)
        runs += simulated
        if probing and probing.has_failed():
            break
    if probing:
        probing.finish()
    path = destination.save(lambda directory: write_profile(directory, runs))
    observer._saved(destination, path)
    if probing:
        probing.raise_failure(path)
    return Profile(path)


def _slowed(model: "Model", slow_cpus: list[str]) -> "Model":
    if not slow_cpus:
        return model
    from whymiss.pipeline.drag import slowed

    return slowed(model, slow_cpus)


def _simulate(
    trace: Path,
    models: list["Model"],
    changes: list[Change],
    reuse: bool,
    format: str | None,
    page_table: Path | None,
    progress: Callable[[int], None],
    probing: "Probing | None",
) -> list["Run"]:
    from whymiss.pipeline.replay import open_trace, replay_opened
    from whymiss.pipeline.tabulate import tabulate
    from whymiss.trace.recording import Recording

    if changes:
        from whymiss.whatif.trial import try_changes

        return try_changes(trace, models, changes, progress)
    if reuse:
        from whymiss.sweep.reuse import add_reuse, reuse_model

    passes = [*models, reuse_model(models[0])] if reuse else models
    with open_trace(trace, format, page_table) as opened:
        if not (isinstance(opened, Recording) or reuse or probing):
            from whymiss.pipeline.bus import replay_bus
            from whymiss.trace.bus.reader import BusTrace

            if isinstance(opened, BusTrace):
                return replay_bus(opened, models, progress)
        outcomes = replay_opened(opened, passes, progress)
    if probing:
        probing.drain(outcomes)
    runs = [tabulate(outcome, outcome.rank) for outcome in outcomes[: len(models)]]
    if reuse:
        add_reuse(runs[0], outcomes[0], outcomes[-1])
    return runs
