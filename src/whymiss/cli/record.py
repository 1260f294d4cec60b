import whymiss
from whymiss.cli import options
from whymiss.cli.controls import EVERYTHING, Measured
from whymiss.cli.process import exit_status

USAGE = "whymiss record [OPTIONS] -- PROGRAM [ARGUMENT...]"


def record(
    *command: str,
    threads: options.ShownCpus = None,
    machine: str | None = None,
    max_size: str | None = None,
    measured: Measured = EVERYTHING,
    values: options.Repeated = None,
    stack_pointers: options.Repeated = None,
    arguments: options.Repeated = None,
    output: options.Output = None,
    force: bool = False,
) -> int:
    """Run a program and keep its accesses, to replay on any machine and with any what-if.

    Parameters
    ----------
    command
        The program and its arguments, after `--`.
    machine
        Show the program this machine's CPUs. The default is this computer's.
    max_size
        Stop recording at this size, such as 2GiB. The program goes on.
    values
        For probes, keep the values that this function loads and stores; `all` for every function.
    stack_pointers
        Likewise, keep the stack pointer at each of its accesses.
    arguments
        Likewise, keep its arguments and its result.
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
            **vars(measured),
            values=values or (),
            stack_pointers=stack_pointers or (),
            arguments=arguments or (),
            output=output,
            force=force,
            observer=console,
        )
    return exit_status(trace.exit_status)
