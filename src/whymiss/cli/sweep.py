from pathlib import Path

from whymiss.api.arguments import DEFAULT_BIND
from whymiss.cli import options
from whymiss.cli.process import import_numpy


def sweep(
    trace: Path,
    /,
    *,
    vary: options.Repeated = None,
    machine: str | None = None,
    bind: options.Bind = DEFAULT_BIND,
    ranks_per_machine: options.Ranks = None,
    prefetch: bool = False,
    jobs: options.Threads = None,
    output: options.Output = None,
    force: options.ForceProfile = False,
) -> None:
    """Replay a trace while one figure of the machine varies, for each variable's miss curve.

    Under mpirun or srun, rank 0 hands the points out to the other ranks.

    Parameters
    ----------
    trace
        A file that `whymiss replay` can read.
    vary
        One curve, such as l2.size=256K..8M, llc.ways=4,8,16, l3.line=64,128, line=32..256 (every
        level's) or threads-per-node=1..8. A range doubles. May be repeated.
    machine
        The machine to start from: a preset's name or a file. The default is this computer.
    ranks_per_machine
        For the trace of an MPI rank, how many share the machine. The default is as recorded.
    prefetch
        Leave the machine's prefetchers on. They hide the misses that show what does not fit.
    jobs
        How many points run at once on this computer. The default is one for each CPU.
    output
        Where to write the profile. The default is the next free TRACE.N.whymiss.
    """
    import_numpy()

    from whymiss.api.sweep import sweep
    from whymiss.report.curves import print_curves
    from whymiss.report.progress import ProgressLine

    with ProgressLine() as line:
        swept = sweep(
            trace,
            vary=vary,
            machine=machine,
            bind=bind,
            ranks_per_machine=ranks_per_machine,
            prefetch=prefetch,
            jobs=jobs,
            output=output,
            force=force,
            progress=lambda done, points: line.show(f"{done} of {points} points"),
        )
    if swept:
        print_curves(*swept)
