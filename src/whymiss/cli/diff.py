import re
import sys
from pathlib import Path
from typing import Literal

import whymiss
from whymiss.cli import options
from whymiss.errors import WhymissError

REGRESSED = 3  # 2 is a refusal, and 1 a crash of Python's


def diff(
    before: Path,
    after: Path,
    /,
    *,
    fail_over: str | None = None,
    format: Literal["table", "markdown", "json"] = "table",
    machine: str | None = None,
    top: options.Top = 10,
) -> int:
    """Show which variables and functions cost more or less than in an earlier profile.

    Parameters
    ----------
    before
        The profile to compare with.
    after
        The profile of the new build.
    fail_over
        Exit with status 3 if memory time grew by more than this percentage.
    format
        markdown suits a review or a CI job's summary; json has every row.
    machine
        Compare on this machine only. The default is each that both profiles have.
    top
        How many variables and functions to show; 0 shows all.
    """
    from whymiss.report.diff import formats
    from whymiss.report.json_output import print_json
    from whymiss.report.terminal import Terminal

    limit = None if fail_over is None else _percentage(fail_over)
    changes = whymiss.diff(before, after, machine=machine)
    failed = limit is not None and changes.regressions(limit)
    if format == "table":
        formats.print_diff(changes, limit, top or None)
    elif format == "json":
        print_json(formats.document(changes, limit))
    else:
        sys.stdout.buffer.write(formats.markdown(changes, limit, top or None).encode())
    if limit is not None and failed and format != "table" and not sys.stdout.isatty():
        for verdict in formats.verdicts(changes, limit):  # so that a job's log says why it failed
            Terminal(stderr=True).say(*verdict)
    return REGRESSED if failed else 0


def _percentage(text: str) -> float:
    if number := re.fullmatch(r"\s*\+?([0-9]+\.?[0-9]*|\.[0-9]+)\s*%?\s*", text):
        return float(number[1])
    raise WhymissError(f"--fail-over is {text!r:.40}; give a percentage such as 2 or 0.5.")
