import contextlib
from pathlib import Path

from whymiss.api.arguments import DEFAULT_BIND, model_of
from whymiss.cli import options
from whymiss.cli.process import without_blas_threads
from whymiss.errors import WhymissError
from whymiss.mpi import find_rank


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
    with without_blas_threads():
        from whymiss.machine import load_machine
        from whymiss.pipeline.binding import cpu_order
        from whymiss.profile.destination import Destination
        from whymiss.profile.writer import write_profile
        from whymiss.report.curves import print_curves
        from whymiss.report.progress import ProgressLine
        from whymiss.sweep.curves import run_sweep
        from whymiss.sweep.parameters import parse_points
        from whymiss.sweep.workers import local_workers, mpi_workers
        from whymiss.trace.recording import ranks_of

    with contextlib.ExitStack() as stack:
        rank = find_rank()
        ranks = rank and stack.enter_context(mpi_workers(rank))
        if rank and not ranks:
            return
        if not vary:
            raise WhymissError("Nothing is to vary; add for instance --vary l2.size=256K..8M.")
        if trace.exists() and not trace.is_file():
            raise WhymissError(f"{trace} is not a file; a sweep reads its trace at every point.")
        [recorded_rank] = ranks_of([trace])
        model = model_of(load_machine(machine), recorded_rank, ranks_per_machine, bind)
        cpu_order(model.machine, bind)
        points = parse_points(vary, model.machine, prefetch)
        destination = Destination.checked(trace.stem, output, force)
        executor = ranks or stack.enter_context(local_workers(jobs, len(points) + 1))
        line = stack.enter_context(ProgressLine())
        run = run_sweep(
            trace.absolute() if ranks else trace,
            model,
            points,
            executor,
            lambda n: line.show(f"{n} of {len(points)} points"),
        )
    path = destination.save(lambda directory: write_profile(directory, [run]))
    print_curves(path, destination.path if destination.path != path else None)
