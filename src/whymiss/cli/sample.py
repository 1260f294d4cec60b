from typing import Annotated

from cyclopts import Parameter

import whymiss
from whymiss.cli import options
from whymiss.errors import WhymissError

USAGE = "whymiss sample [OPTIONS] (-- PROGRAM [ARGUMENT...] | --pid PID | --system)"


def sample(
    *command: str,
    pid: Annotated[options.Repeated, Parameter(name=["--pid", "-p"])] = None,
    system: bool = False,
    duration: float | None = None,
    source: str = "auto",
    frequency: int | None = None,
    period: int | None = None,
    latency_threshold: int | None = None,
    machine: str | None = None,
    live: bool = False,
    port: options.Port = None,
    output: options.Output = None,
    force: bool = False,
) -> int:
    """Sample a program at full speed, with hardware counters or without, and name its variables.

    Parameters
    ----------
    command
        The program and its arguments, after `--`.
    pid
        A process that is running already. Give it again, or a list such as 412,413, for several.
    system
        All that runs on this computer.
    duration
        Stop sampling after this many seconds. Without it, a process is sampled until it ends or
        until Ctrl-C.
    source
        auto, hardware (PEBS or IBS) or timer.
    frequency
        Samples a second in each thread. The default is 1000.
    period
        Instead of a frequency: the events between samples, or the nanoseconds for the timer.
    latency_threshold
        Sample no load that takes fewer cycles, where the hardware can tell.
    machine
        Also feed the sampled addresses to this machine's caches, for an estimate of misses.
    live
        Meanwhile, serve the report's page and a monitoring interface on 127.0.0.1.
    port
        The port for --live. The default is any that is free.
    output
        Where to write the profile. The default is the next free PROGRAM.N.whymiss.
    force
        Replace the profile that is there.
    """
    from whymiss.cli.console import Console

    if command:
        options.require_last(command, USAGE)
    with Console(counted="samples") as console:
        whymiss.sample(
            command,
            pid=pids_of(pid or []),
            system=system,
            duration=duration,
            source=source,
            frequency=frequency,
            period=period,
            latency_threshold=latency_threshold,
            machine=machine,
            live=live,
            port=port,
            output=output,
            force=force,
            observer=console,
        )
    return console.status


def pids_of(given: list[str]) -> list[int]:
    """Commas or spaces may part them, as `pgrep -d,` and `pidof` print them."""
    words = " ".join(given).replace(",", " ").split()
    for word in words or given:
        if not (word.isascii() and word.isdigit() and len(word) < 10):
            raise WhymissError(f"--pid is {word!r:.40}; give a number, as `pgrep NAME` prints it.")
    return list(map(int, words))
