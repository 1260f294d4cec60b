import whymiss
from whymiss.cli import options

USAGE = "whymiss sample [OPTIONS] (-- PROGRAM [ARGUMENT...] | --pid PID | --system)"


def sample(
    *command: str,
    pid: options.Pids = None,
    system: bool = False,
    duration: float | None = None,
    source: str = "auto",
    frequency: int | None = None,
    period: int | None = None,
    latency_threshold: int | None = None,
    machine: str | None = None,
    live: options.Live = False,
    port: options.Port = None,
    output: options.Output = None,
    force: options.ForceProfile = False,
) -> int:
    """Sample a program at full speed, with hardware counters or without, and name its variables.

    Parameters
    ----------
    command
        The program and its arguments, after `--`.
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
    output
        Where to write the profile. The default is the next free PROGRAM.N.whymiss.
    """
    from whymiss.cli.console import Console

    if command:
        options.require_last(command, USAGE)
    with Console(counted="samples") as console:
        whymiss.sample(
            command,
            pid=options.pids_of(pid or []),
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
