import whymiss
from whymiss.cli import controls, options

USAGE = "whymiss run [OPTIONS] -- PROGRAM [ARGUMENT...]"


def run(
    *command: str,
    machine: options.Repeated = None,
    threads: options.Threads = None,
    fast: bool = False,
    bind: str = options.DEFAULT_BIND,
    section_size: str = "64",
    dram: bool = False,
    ranks_per_machine: options.Ranks = None,
    probe: options.Repeated = None,
    probes_only: bool = False,
    live: bool = False,
    port: options.Port = None,
    only_in: controls.OnlyIn = None,
    skip: controls.Skip = None,
    start_paused: controls.StartPaused = False,
    allocator: controls.Allocators = None,
    replace: controls.Replacements = None,
    output: options.Output = None,
    force: bool = False,
) -> int:
    """Run a program on a simulated machine and name the variables behind its misses.

    Parameters
    ----------
    command
        The program and its arguments, after `--`.
    machine
        A preset's name, a TOML file or an hwloc XML file. The default is this computer. Give it
        again to compare machines; the first decides what the program is shown.
    threads
        Show the program this many CPUs, and set OMP_NUM_THREADS.
    fast
        Simulate only bursts of a long run, and estimate the whole with error bars.
    bind
        Where threads go: compact, spread, or a list of CPUs such as 0,2,4-7.
    section_size
        The bytes in each part of a page that is counted apart when several nodes use the page.
    dram
        Also model page walks and the DRAM: its banks, row buffers, bandwidth and energy.
    ranks_per_machine
        How many MPI ranks share the machine; 1 gives each all of it. The default is the number
        that mpirun or srun has started on this computer.
    probe
        A Python file or a shared library with probes, which are called with the events that they
        select. Give it again for more.
    probes_only
        Make no profile, and simulate caches only if a probe asks about them.
    live
        While the program runs, serve the report's page and a monitoring interface on 127.0.0.1.
    port
        The port for --live. The default is any that is free.
    output
        Where to write the profile. The default is the next free PROGRAM.N.whymiss.
    force
        Replace the profile that is there.
    """
    from whymiss.cli.console import Console

    options.require_last(command, USAGE)
    with Console() as console:
        if probes_only:
            from whymiss import probes

            options.check_probes_only(probe, output=output, dram=dram, live=live, fast=fast)
            status = probes.run(
                command,
                probe or (),
                machine=machine,
                threads=threads,
                bind=bind,
                ranks_per_machine=ranks_per_machine,
                only_in=only_in or (),
                skip=skip,
                start_paused=start_paused,
                allocator=allocator or (),
                replace=replace or (),
                observer=console,
            )
            return options.exit_status(status)
        whymiss.run(
            command,
            machine=machine,
            threads=threads,
            fast=fast,
            bind=bind,
            section_size=section_size,
            dram=dram,
            ranks_per_machine=ranks_per_machine,
            probes=probe or (),
            live=live,
            port=port,
            only_in=only_in or (),
            skip=skip,
            start_paused=start_paused,
            allocator=allocator or (),
            replace=replace or (),
            output=output,
            force=force,
            observer=console,
        )
    return console.status
