import whymiss
from whymiss.cli import options

USAGE = "whymiss record [OPTIONS] -- PROGRAM [ARGUMENT...]"


def record(
    *command: str,
    threads: options.Threads = None,
    machine: str | None = None,
    max_size: str | None = None,
    output: options.Output = None,
    force: bool = False,
) -> int:
    """Run a program and keep its accesses, to replay on any machine and with any what-if.

    Parameters
    ----------
    command
        The program and its arguments, after `--`.
    threads
        Show the program this many CPUs, and set OMP_NUM_THREADS.
    machine
        Show the program this machine's CPUs. The default is this computer's.
    max_size
        Stop recording at this size, such as 2GiB. The program goes on.
    output
        Where to write the trace. The default is the next free PROGRAM.N.trace.
    force
        Replace the trace that is there.
    """
    from whymiss.cli.console import Console

    options.require_last(command, USAGE)
    with Console() as console:
        trace = whymiss.record(
            command,
            threads=threads,
            machine=machine,
            max_size=max_size,
            output=output,
            force=force,
            observer=console,
        )
    return options.exit_status(trace.exit_status)
