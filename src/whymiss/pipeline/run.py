"""Runs a command under capture and simulates its accesses as they come."""

import contextlib
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator

from whymiss.capture.process import Process
from whymiss.capture.session import Session
from whymiss.events.sites import Sites
from whymiss.machine import Machine
from whymiss.pipeline.feed import Feed
from whymiss.pipeline.job import Job
from whymiss.pipeline.mappings import Mappings
from whymiss.pipeline.outcome import Outcome, Unfollowed
from whymiss.simulate import Simulator
from whymiss.symbols.names import Names

# Whether to pass each on. A terminal sends the first two to the program as well.
INTERRUPTIONS: dict[int, bool] = {
    signal.SIGINT: False,
    signal.SIGQUIT: False,
    signal.SIGTERM: True,
    signal.SIGHUP: True,
}


def profile_command(
    command: list[str], machine: Machine, progress: Callable[[int], None] | None = None
) -> Outcome:
    """`progress` is given the running count of accesses some times a second."""
    started = time.monotonic()
    sites = Sites()
    names = Names(sites)
    simulator = Simulator(machine, sites, names.frame_layout)
    job = Job(simulator, machine.cpus)

    def adopt(process: Process) -> Feed:
        mappings = Mappings(simulator.add_space(), names)
        mappings.load(process.memory.mappings(), process.load_order)
        return Feed(job, mappings, job.next_number(), None, process)

    def tick() -> None:
        if progress:
            progress(simulator.accesses)

    is_host = machine.name == "host" and machine.cpus == os.cpu_count()
    session = Session(sites, None if is_host else machine.cpus, adopt)
    with _outliving_interruptions(session):
        status = session.run(command, tick)
        results = simulator.results()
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
    )


@contextlib.contextmanager
def _outliving_interruptions(session: Session) -> Iterator[None]:
    """The program decides whether a signal ends it, and what ran until then is kept."""
    with contextlib.ExitStack() as stack:
        for number in (
            INTERRUPTIONS if threading.current_thread() is threading.main_thread() else ()
        ):
            if signal.getsignal(number) != signal.SIG_IGN:  # the program is to inherit that
                previous = signal.signal(
                    number, lambda n, _: session.interrupt(n, INTERRUPTIONS[n])
                )
                stack.callback(signal.signal, number, previous)
        yield
