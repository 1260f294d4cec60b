import contextlib
import sys
from collections.abc import Sequence
from pathlib import Path

from whymiss.cli.process import exit_status, without_blas_threads
from whymiss.text import printable

USAGE = "whymiss apply PLAN -- PROGRAM [ARGUMENT...]"


def apply(plan: Path, /, *command: str) -> int:
    """Run a program at full speed, with its variables and threads placed as a plan says.

    Parameters
    ----------
    plan
        A TOML file, written by hand or by `whymiss report PROFILE --plan FILE`.
    command
        The program and its arguments, after `--`.
    """
    from whymiss.cli.options import require_last

    require_last(command, USAGE)
    return run_plan(plan, command)


def run_plan(plan: Path, command: Sequence[str]) -> int:
    from whymiss.placement.plan.reading import read_plan
    from whymiss.placement.plan.running import run_with_plan

    applied = run_with_plan(read_plan(plan), command, without_blas_threads)
    with contextlib.suppress(OSError):  # nobody is listening, but the status still matters
        for sentence in applied.done + applied.problems if sys.stderr else ():
            print(f"whymiss: {printable(sentence)}", file=sys.stderr)
    return exit_status(applied.exit_status)
