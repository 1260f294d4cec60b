from pathlib import Path

import whymiss
from whymiss.api.arguments import DEFAULT_BIND
from whymiss.cli import options


def replay(
    *traces: Path,
    machine: options.Repeated = None,
    what_if: options.Repeated = None,
    balance: str | None = None,
    interval: float | None = None,
    slow_cpu: options.Repeated = None,
    together: bool = False,
    reuse: bool = False,
    probe: options.Probes = None,
    probes_only: options.ProbesOnly = False,
    bind: options.Bind = DEFAULT_BIND,
    section_size: options.SectionSize = "64",
    dram: options.Dram = False,
    ranks_per_machine: options.Ranks = None,
    format: str | None = None,
    page_table: Path | None = None,
    output: options.Output = None,
    force: options.ForceProfile = False,
) -> None:
    """Simulate a trace on any machine, as it is or with a change to the program's data.

    Parameters
    ----------
    traces
        What `whymiss record` wrote, or a Dinero, lackey, ChampSim, DRAMsim3, Ramulator or HMTT
        trace. For an MPI job, give each rank's.
    machine
        A preset's name, a TOML file or an hwloc XML file. The default is this computer. Give it
        again to compare machines.
    what_if
        A change to try, such as 'pad-elements tallies to=64'. Give it again to combine changes.
    balance
        Predict what a policy of `whymiss balance` would do and gain: default, pages or baseline.
    interval
        The seconds between the policy's looks. The default is 1/150 of the run, up to 0.25.
    slow_cpu
        CPUs that run at a share of the others' speed, as in 4-7=0.6. Without a share, at half.
    together
        Run the traces side by side, sharing the last cache and the DRAM. Add --what-if 'partition
        banks' or 'partition cache' to give each a part of its own.
    reuse
        Also measure each variable's reuse distances and working set.
    ranks_per_machine
        How many MPI ranks share the machine; 1 gives each all of it. The default is as recorded.
    format
        Of another tool's trace, if its content does not tell: din, xdin, lackey, champsim,
        dramsim3, ramulator, ramulator2, ramulator-cpu or hmtt.
    page_table
        The kernel trace that was recorded with an HMTT trace, for its processes and virtual
        addresses.
    output
        Where to write the profile. The default is the next free TRACE.N.whymiss.
    """
    from whymiss.cli.console import Console

    with Console() as console:
        if probes_only:
            from whymiss import probes

            options.check_probes_only(
                probe,
                output=output,
                what_if=what_if,
                together=together,
                page_table=page_table,
                reuse=reuse,
                dram=dram,
                balance=balance,
                interval=interval,
                slow_cpu=slow_cpu,
            )
            probes.replay(
                traces,
                probe or (),
                machine=machine,
                bind=bind,
                ranks_per_machine=ranks_per_machine,
                format=format,
                observer=console,
            )
            return
        whymiss.replay(
            traces,
            machine=machine,
            what_if=what_if,
            balance=balance,
            interval=interval,
            slow_cpu=slow_cpu,
            together=together,
            reuse=reuse,
            probes=probe or (),
            bind=bind,
            section_size=section_size,
            dram=dram,
            ranks_per_machine=ranks_per_machine,
            format=format,
            page_table=page_table,
            output=output,
            force=force,
            observer=console,
        )
