"""Runs probes without making a profile. Caches are simulated only if a probe asks about them."""

from collections.abc import Callable
from pathlib import Path

from whymiss.api import arguments
from whymiss.api.arguments import Command, OneOrMore
from whymiss.api.controls import Names, read_controls
from whymiss.api.observer import Observer
from whymiss.api.replay import NO_TRACE
from whymiss.errors import WhymissError
from whymiss.mpi import Rank, find_rank
from whymiss.pipeline.model import Model
from whymiss.pipeline.outcome import Outcome
from whymiss.probes.loading import Sources, load
from whymiss.probes.probing import Probing


def run(
    command: Command,
    probes: Sources,
    *,
    machine: OneOrMore | None = None,
    threads: int | None = None,
    bind: str = arguments.DEFAULT_BIND,
    ranks_per_machine: int | None = None,
    only_in: Names = (),
    skip: int | str | None = None,
    start_paused: bool = False,
    allocator: Names = (),
    replace: Names = (),
    observer: Observer | None = None,
) -> int | None:
    """Returns the program's exit status, or the negated signal that ended it."""
    from whymiss.pipeline.run import profile_command

    words, observer = arguments.command_words(command), observer or Observer()
    probing = Probing(load(probes))
    model = _model(probing, machine, find_rank(), ranks_per_machine, bind)
    controls = probing.detailing(read_controls(only_in, skip, start_paused, allocator, replace))
    with observer._interruptions():
        tick = probing.ticking(observer.count)
        [outcome] = profile_command(words, [model], threads, tick, observer.say, None, controls)
        _drain(probing, outcome, observer.say)
    probing.finish()
    probing.raise_failure()
    return outcome.exit_status


def replay(
    trace: OneOrMore,
    probes: Sources,
    *,
    machine: OneOrMore | None = None,
    bind: str = arguments.DEFAULT_BIND,
    ranks_per_machine: int | None = None,
    format: str | None = None,
    observer: Observer | None = None,
) -> None:
    from whymiss.pipeline.replay import replay_trace
    from whymiss.trace.recording import ranks_of

    traces, observer = list(map(Path, arguments.texts(trace))), observer or Observer()
    if not traces:
        raise WhymissError(NO_TRACE)
    probing = Probing(load(probes))
    probing.require(traces)
    for file, rank in zip(traces, ranks_of(traces), strict=True):
        model = _model(probing, machine, rank, ranks_per_machine, bind)
        [outcome] = replay_trace(file, [model], observer.count, format)
        _drain(probing, outcome, observer.say)
        if probing.has_failed():
            break
    probing.finish()
    probing.raise_failure()


def _model(
    probing: Probing, machine: OneOrMore | None, rank: Rank | None, ranks: int | None, bind: str
) -> Model:
    first, *others = arguments.load_machines(arguments.texts(machine))
    if others:
        raise WhymissError("Probes listen to one machine; give --machine once.")
    model = arguments.model_of(first, rank, ranks, bind)
    return probing.attach(model, rank, probing.needs_caches)


def _drain(probing: Probing, outcome: Outcome, say: Callable[[str], None]) -> None:
    """There is no profile to say what was not seen."""
    probing.drain([outcome])
    if not probing.has_failed():
        for executable, reason in outcome.unfollowed:
            say(f"{executable} ran unseen: {reason}")
        for note in outcome.notes:
            say(note)
