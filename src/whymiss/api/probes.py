"""Runs probes without making a profile. Caches are simulated only if a probe asks about them."""

from pathlib import Path

from whymiss.api import arguments
from whymiss.api.arguments import Command, OneOrMore
from whymiss.api.controls import Names, read_controls
from whymiss.api.observer import Observer
from whymiss.api.replay import NO_TRACE
from whymiss.errors import WhymissError
from whymiss.kernel.processor import require_x86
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
    require_x86("run")
    from whymiss.pipeline.run import profile_command

    words, observer = arguments.command_words(command), observer or Observer()
    probing = Probing(load(probes))
    model = _model(probing, machine, find_rank(), ranks_per_machine, bind)
    controls = probing.detailing(read_controls(only_in, skip, start_paused, allocator, replace))
    with observer._interruptions():
        tick = probing.ticking(observer.count)
        [outcome] = profile_command(words, [model], threads, tick, observer.say, None, controls)
        for sentence in _drain(probing, outcome):
            observer.say(sentence)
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
    caveats = []
    for file, rank in zip(traces, ranks_of(traces), strict=True):
        model = _model(probing, machine, rank, ranks_per_machine, bind)
        [outcome] = replay_trace(file, [model], observer.count, format)
        caveats += _drain(probing, outcome)
        if probing.has_failed():
            break
    for sentence in dict.fromkeys(caveats):  # a job's ranks have most in common
        observer.say(sentence)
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


def _drain(probing: Probing, outcome: Outcome) -> list[str]:
    """Returns what was not seen, as there is no profile to say so."""
    probing.drain([outcome])
    unseen = [f"{executable} ran unseen: {reason}" for executable, reason in outcome.unfollowed]
    return [] if probing.has_failed() else unseen + outcome.notes
