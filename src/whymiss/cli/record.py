import whymiss
from whymiss.cli import controls, options

USAGE = "whymiss record [OPTIONS] -- PROGRAM [ARGUMENT...]"


def record(
    *command: str,
    threads: options.Threads = None,
    machine: str | None = None,
    max_size: str | None = None,
    only_in: controls.OnlyIn = None,
    skip: controls.Skip = None,
    start_paused: controls.StartPaused = False,
    allocator: controls.Allocators = None,
    replace: controls.Replacements = None,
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
    threads
        Show the program this many CPUs, and set OMP_NUM_THREADS.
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
            only_in=only_in or (),
            skip=skip,
            start_paused=start_paused,
            allocator=allocator or (),
            replace=replace or (),
            values=values or (),
            stack_pointers=stack_pointers or (),
            arguments=arguments or (),
            output=output,
            force=force,
            observer=console,
        )
    return options.exit_status(trace.exit_status)
