import whymiss
from whymiss.api.arguments import DEFAULT_BIND
from whymiss.cli import options
from whymiss.cli.controls import EVERYTHING, Measured
from whymiss.cli.process import exit_status

USAGE = "whymiss run [OPTIONS] -- PROGRAM [ARGUMENT...]"


def run(
    *command: str,
    machine: options.Repeated = None,
    threads: options.ShownCpus = None,
    fast: bool = False,
    bind: options.Bind = DEFAULT_BIND,
    section_size: options.SectionSize = "64",
    dram: options.Dram = False,
    ranks_per_machine: options.Ranks = None,
    probe: options.Probes = None,
    probes_only: options.ProbesOnly = False,
    live: options.Live = False,
    port: options.Port = None,
    measured: Measured = EVERYTHING,
    output: options.Output = None,
    force: options.ForceProfile = False,
) -> int:
    """Run a program on a simulated machine and name the variables behind its misses.

    Parameters
    ----------
    command
        The program and its arguments, after `--`.
    machine
        A preset's name, a TOML file or an hwloc XML file. The default is this computer. Give it
        again to compare machines; the first decides what the program is shown.
    fast
        Simulate only bursts of a long run, and estimate the whole with error bars.
    ranks_per_machine
        How many MPI ranks share the machine; 1 gives each all of it. The default is the number
        that mpirun or srun has started on this computer.
    output
        Where to write the profile. The default is the next free PROGRAM.N.whymiss.
    """
    from whymiss.cli.console import Console

    options.require_last(command, USAGE)
    with Console() as console:
        if probes_only:
            from whymiss import probes

            options.check_probes_only(
                probe, output=output, dram=dram, live=live, port=port, fast=fast
            )
            status = probes.run(
                command,
                probe or (),
                machine=machine,
                threads=threads,
                bind=bind,
                ranks_per_machine=ranks_per_machine,
                **vars(measured),
                observer=console,
            )
            return exit_status(status)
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
            **vars(measured),
            output=output,
            force=force,
            observer=console,
        )
    return console.status
