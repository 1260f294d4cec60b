"""Samples programs while they run at full speed."""

import contextlib
import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from whymiss.api import arguments
from whymiss.api.arguments import Command, Name
from whymiss.api.importing import importing_ahead
from whymiss.api.observer import Observer
from whymiss.api.profile import Profile
from whymiss.errors import WhymissError
from whymiss.kernel.processor import require_x86
from whymiss.mpi import find_rank

if TYPE_CHECKING:
    from whymiss.pipeline.native.harvest import Harvest
    from whymiss.pipeline.sampled.inputs import Setting
    from whymiss.sampling.sources import Source

FREQUENCY = 1000  # samples a second in each thread
_NEEDED_AT_THE_END = (
    "whymiss.pipeline.sampled.tables",
    "whymiss.report.summary",
    "whymiss.report.sampled",
)
_REHEARSALS = 2, 6  # seconds into a run; sooner, they would keep its first blocks from being named


def sample(
    command: Command | None = None,
    *,
    pid: int | Sequence[int] | None = None,
    system: bool = False,
    duration: float | None = None,
    source: str = "auto",
    frequency: int | None = None,
    period: int | None = None,
    latency_threshold: int | None = None,
    machine: Name | None = None,
    live: bool = False,
    port: int | None = None,
    output: Name | None = None,
    force: bool = False,
    observer: Observer | None = None,
) -> Profile:
    """Samples a command, processes or the system. The options are those of `whymiss sample`."""
    require_x86("sample")
    from whymiss.pipeline.native.session import Order, sampling

    words, pids = arguments.targets(command, pid)
    if bool(words) + bool(pids) + system != 1:
        raise WhymissError("Give one thing to sample: `-- COMMAND`, `--pid PID` or `--system`.")
    arguments.check_duration(duration)
    arguments.check_port(port, live)
    observer, rank = observer or Observer(), find_rank() if words else None
    name = words[0] if words else f"pid-{pids[0]}" if pids else "system"
    destination = arguments.destination(name, output, force, rank)
    [model] = [None] if machine is None else arguments.load_machines(arguments.texts(machine))
    chosen = _source(source, system)
    if frequency is None and period is None:
        frequency = FREQUENCY
    order = Order(chosen, words, pids, duration, frequency, period, latency_threshold)

    @functools.cache
    def setting() -> "Setting":
        """The program need not wait for it."""
        from whymiss.machine.cpus import host_cpus
        from whymiss.pipeline.sampled.inputs import Setting

        [host], notes = arguments.load_machines([]), chosen.passed_over
        return Setting(chosen.name, host, host_cpus(), rank=rank, notes=notes, estimate=model)

    def tick(harvest: "Harvest") -> None:
        observer.count(harvest.samples)
        if lookout:
            lookout.tick()
        elif rehearsals and harvest.seconds > rehearsals[0]:
            del rehearsals[0]
            harvest.rehearse(setting())

    def begin(harvest: "Harvest") -> None:
        if not words and not duration:
            observer.say("Sampling; Ctrl-C ends it and saves the profile.")
        if lookout:
            from whymiss.monitor.sampling import Sampling

            lookout.watch(Sampling(harvest, setting()))
            lookout.introduce()  # reading debug info can delay the first tick by seconds

    lookout, rehearsals = None, list(_REHEARSALS)
    if live:
        from whymiss.monitor.lookout import Lookout

        lookout = Lookout(destination, rank, port or 0, observer.say)
    with observer._interruptions(), lookout or contextlib.nullcontext():
        # A lookout forks, and neither a half-done import nor DuckDB's threads would survive that.
        importing = contextlib.nullcontext() if lookout else importing_ahead(_NEEDED_AT_THE_END)
        with importing, sampling(order, begin, tick) as (harvest, target):
            observer.ended(target.exit_status)
        if lookout:
            lookout.saving(target.exit_status)

        from whymiss.profile.writer import write_profile

        ending = replace(setting(), exit_status=target.exit_status, partial=target.was_cut_short)
        runs = [harvest.run(ending)]
        path = destination.save(lambda new: write_profile(new, runs), is_partial=ending.partial)
        if lookout:
            lookout.end(path)
        observer._saved(destination, path)
    return Profile(path)


def _source(wanted: str, system_wide: bool) -> "Source":
    from whymiss.sampling.sources import best_source, timer_source

    match wanted.strip().lower():
        case "timer":
            return timer_source()
        case "auto":
            return best_source(system_wide)
        case "hardware":
            best = best_source(system_wide)
            if best.name != timer_source().name:
                return best
            reason = " ".join(best.passed_over) or "This computer has neither PEBS nor IBS."
            raise WhymissError(f"{reason} Leave out --source, or see `whymiss doctor`.")
    raise WhymissError(f"--source is {wanted!r:.40}; give auto, hardware or timer.")
