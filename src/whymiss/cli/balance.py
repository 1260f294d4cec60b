import whymiss
from whymiss.cli import options
from whymiss.cli.process import exit_status

USAGE = "whymiss balance [OPTIONS] (-- PROGRAM [ARGUMENT...] | --pid PID)"


def balance(
    *command: str,
    pid: options.Pids = None,
    policy: str = "default",
    dry_run: bool = False,
    source: str = "auto",
    interval: float | None = None,
    duration: float | None = None,
) -> int:
    """Move a running program's pages to the nodes that use them, and its threads to better cores.

    Parameters
    ----------
    command
        The program and its arguments, after `--`.
    policy
        default moves both where that pays; pages moves only pages; baseline moves only the thread
        with the highest memory latency.
    dry_run
        Log the moves, but make none.
    source
        Where pages come from: auto, hardware (PEBS or IBS), timer or bursts.
    interval
        The seconds between looks. The default is 0.25, or as much more as keeps whymiss under 2%
        of a core.
    duration
        Stop balancing after this many seconds. Without it, until the programs end or until Ctrl-C.
    """
    from whymiss.cli.console import Console
    from whymiss.report.moves import amounts

    if command:
        options.require_last(command, USAGE)
    with Console() as console:
        moves, sampled_by, status = whymiss.balance(
            command,
            pid=options.pids_of(pid or []),
            policy=policy,
            dry_run=dry_run,
            source=source,
            interval=interval,
            duration=duration,
            observer=console,
        )
        moved = amounts(sum(m.bytes or 0 for m in moves), sum(m.kind == "thread" for m in moves))
        verb = "Would have moved" if dry_run else "Moved"
        console.say(f"{verb} {moved}. Sample source: {sampled_by}.")
    return exit_status(status)
