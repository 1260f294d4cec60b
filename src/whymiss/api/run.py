"""Runs a program on simulated machines."""

import contextlib
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from whymiss.api import arguments
from whymiss.api.arguments import Command, Name, OneOrMore, Size
from whymiss.api.controls import Names, control_words, read_controls
from whymiss.api.importing import importing_ahead
from whymiss.api.observer import Observer
from whymiss.api.profile import Profile
from whymiss.errors import WhymissError
from whymiss.events.controls import Controls
from whymiss.kernel.processor import require_x86
from whymiss.mpi import find_rank

if TYPE_CHECKING:
    from whymiss.pipeline.outcome import Outcome
    from whymiss.probes.loading import Sources
    from whymiss.profile.writer import Run

_SUMMARY = "whymiss.report.summary"
_NEEDED_AT_THE_END = "whymiss.pipeline.tabulate", "whymiss.advise.findings", _SUMMARY


def run(
    command: Command,
    *,
    machine: OneOrMore | None = None,
    threads: int | None = None,
    fast: bool = False,
    bind: str = arguments.DEFAULT_BIND,
    section_size: Size = 64,
    dram: bool = False,
    ranks_per_machine: int | None = None,
    probes: "Sources" = (),
    live: bool = False,
    port: int | None = None,
    only_in: Names = (),
    skip: int | str | None = None,
    start_paused: bool = False,
    allocator: Names = (),
    replace: Names = (),
    output: Name | None = None,
    force: bool = False,
    observer: Observer | None = None,
) -> Profile:
    """Profiles a program, given with its arguments. The options are those of `whymiss run`.

    A program that fails has a profile too; see its `exit_status`.
    """
    require_x86("run")
    words, specs = arguments.command_words(command), arguments.texts(machine) or [arguments.HOST]
    observer, rank = observer or Observer(), find_rank()
    arguments.check_port(port, live)
    controls = read_controls(only_in, skip, start_paused, allocator, replace)
    if fast:
        _check_fast(len(specs), dram, bool(probes), live, controls)
    models = [
        arguments.model_of(each, rank, ranks_per_machine, bind, section_size, dram)
        for each in arguments.load_machines(specs)
    ]
    if rank and len(models) > 1:
        raise WhymissError(
            "An MPI job runs on one machine at a time; record it, then replay it on several."
        )
    destination = arguments.destination(words[0], output, force, rank)

    from whymiss.pipeline.run import estimate_command, profile_command

    if probing := arguments.probing_of(probes):
        models[0], controls = probing.attach(models[0], rank), probing.detailing(controls)
    count = probing.ticking(observer.count) if probing else observer.count

    def advise(outcomes: Sequence["Outcome"]) -> list["Run"]:
        from whymiss.advise.findings import add_findings
        from whymiss.pipeline.tabulate import tabulate

        runs = [tabulate(outcome, rank) for outcome in outcomes]
        recording = arguments.words(machine=specs[0], threads=threads) + control_words(controls)
        for each, model, spec in zip(runs, models, specs, strict=True):
            again = arguments.words(
                machine=spec, bind=bind, dram=dram, ranks_per_machine=ranks_per_machine
            )
            add_findings(each, model.machine, None, record_options=recording, replay_options=again)
        return runs

    monitor = watcher = None
    if live:
        from whymiss.monitor.lookout import Lookout
        from whymiss.monitor.simulation import Simulation

        monitor = Lookout(destination, rank, port or 0, observer.say)
        watcher = Simulation(monitor, words, advise)
    # A monitor forks, and neither a half-done import nor DuckDB's threads would survive that.
    ahead = (lambda *_: contextlib.nullcontext()) if monitor else importing_ahead
    with observer._interruptions(), monitor or contextlib.nullcontext():
        with ahead(_NEEDED_AT_THE_END):
            if fast:
                outcomes = [
                    estimate_command(
                        words, models[0], threads, count, observer.say, controls, bool(rank)
                    )
                ]
            else:
                outcomes = profile_command(
                    words, models, threads, count, observer.say, watcher, controls
                )
            if probing:
                probing.drain(outcomes)
                probing.finish()
            observer.ended(outcomes[0].exit_status)
        if monitor:
            monitor.saving(outcomes[0].exit_status)

        from whymiss.profile.writer import write_profile

        # After a short run, DuckDB's start and its writing can still overlap with other work.
        with ahead((), 0):
            runs = advise(outcomes)
        with ahead([_SUMMARY], 0):
            write = partial(write_profile, runs=runs)
            path = destination.save(write, is_partial=outcomes[0].partial)
        del outcomes, runs, write  # the summary can use their memory
        if monitor:
            monitor.end(path)
        observer._saved(destination, path)
    if probing:
        probing.raise_failure(path)
    return Profile(path)


def _check_fast(machines: int, dram: bool, probes: bool, live: bool, controls: Controls) -> None:
    obstacles = {
        "several machines, whose caches need different warm-ups": machines > 1,
        "--dram, whose queues and row buffers it cannot estimate": dram,
        "probes, which would miss most events": probes,
        "--live, since its estimates are made at the end": live,
        "--only-in, since it cannot tell which calls it skips": controls.only_in,
        "--skip, since it counts from the start": controls.skip_seconds,
    }
    for obstacle, applies in obstacles.items():
        if applies:
            raise WhymissError(f"--fast does not work with {obstacle}; leave one of them out.")
