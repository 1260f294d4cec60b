"""Runs a command under capture and simulates its accesses as they come."""

import contextlib
import itertools
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator

from whymiss.capture.layout import MAX_THREADS
from whymiss.capture.process import Process
from whymiss.capture.session import Session
from whymiss.capture.topology import Place
from whymiss.errors import WhymissError
from whymiss.events.sites import Sites
from whymiss.machine import Machine
from whymiss.pipeline.binding import Binding
from whymiss.pipeline.feed import Feed
from whymiss.pipeline.job import Job
from whymiss.pipeline.mappings import Mappings
from whymiss.pipeline.outcome import Outcome, Unfollowed
from whymiss.simulate import Simulator
from whymiss.symbols.names import Names

TERMINAL_SIGNALS = signal.SIGINT, signal.SIGQUIT
INTERRUPTIONS = *TERMINAL_SIGNALS, signal.SIGTERM, signal.SIGHUP
TICKS_BEFORE_TELLING = 10


def profile_command(
    command: list[str],
    machine: Machine,
    progress: Callable[[int], None] | None = None,
    *,
    threads: int | None = None,
    bind: str = "compact",
    section_size: int = 64,
    tell: Callable[[str], None] | None = None,
) -> Outcome:
    """`progress` is given the running count of accesses some times a second.

    `tell` is given a sentence if the command ends and leaves children running.
    """
    if threads is not None and not 0 < threads < MAX_THREADS:
        raise WhymissError(f"Cannot run {threads} threads; ask for 1 to {MAX_THREADS - 1:,}.")
    started = time.monotonic()
    sites = Sites()
    names = Names(sites)
    simulator = Simulator(machine, sites, names.frame_layout, section_size)
    binding = Binding(machine, bind, threads)
    job = Job(simulator, sites, binding)

    def adopt(process: Process) -> Feed:
        space, number = simulator.add_space(), job.next_number()
        simulator.memory.add_space(space, number)
        mappings = Mappings(space, simulator.memory, names)
        mappings.load(process.memory.mappings(), process.load_order)
        return Feed(job, mappings, number, None, process)

    lingering_ticks = itertools.count()

    def tick() -> None:
        if tell and session.lingering and next(lingering_ticks) == TICKS_BEFORE_TELLING:
            left = ", ".join(sorted(set(session.lingering)))
            tell(f"The command has ended; waiting for {left}. Ctrl-C ends the wait.")
        if progress:
            progress(simulator.accesses)

    is_host = machine.name == "host" and machine.cpus == os.cpu_count()
    shown = binding.shown if threads or not is_host else ()
    places = [Place(machine.node_of(cpu), machine.core_of(cpu)) for cpu in shown]
    session = Session(sites, places, adopt)
    with _outliving_interruptions(session):
        status = session.run(command, {"OMP_NUM_THREADS": str(threads)} if threads else {}, tick)
        results = simulator.results()
    if job.stalls:
        session.notes.add(
            f"{job.stalls:,} times a thread sent nothing for so long that the others went on "
            "without it, so waits and sharing around those moments are less exact."
        )
    return Outcome(
        command,
        machine,
        sites,
        names,
        results,
        status,
        partial=status < 0 or session.was_cut_short,
        processes=sorted(job.processes, key=lambda process: process.number),
        unfollowed=[Unfollowed(*entry) for entry in session.unfollowed],
        notes=sorted(session.notes),
        seconds=time.monotonic() - started,
        threads=sorted(job.threads, key=lambda info: (info.process, info.thread)),
        phases=job.phases,
        waits=job.waits,
    )


@contextlib.contextmanager
def _outliving_interruptions(session: Session) -> Iterator[None]:
    """The program decides whether a signal ends it, and what ran until then is kept."""

    def interrupt(number: int, _frame: object) -> None:
        # A terminal sends its signals to the program as well.
        session.interrupt(number, forward=number not in TERMINAL_SIGNALS or not _has_terminal())

    is_main = threading.current_thread() is threading.main_thread()
    with contextlib.ExitStack() as stack:
        for number in INTERRUPTIONS if is_main else ():
            if signal.getsignal(number) != signal.SIG_IGN:  # the program is to inherit that
                stack.callback(signal.signal, number, signal.signal(number, interrupt))
        yield


def _has_terminal() -> bool:
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
