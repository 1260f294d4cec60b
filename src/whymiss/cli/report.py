from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from whymiss.cli.options import Top
from whymiss.errors import WhymissError

By = Literal[
    "object",
    "finding",
    "function",
    "inclusive",
    "function-object",
    "line",
    "instruction",
    "thread",
    "core",
    "latency",
    "address",
    "sample",
    "estimate",
    "level",
    "sharing",
    "numa",
    "dram",
    "range",
    "page",
    "locks",
    "phase",
    "rank",
    "machine",
    "what-if",
    "move",
    "co-run",
    "curve",
    "reuse",
    "roofline",
]


def report(
    profile: Path,
    /,
    *,
    by: By = "object",
    top: Top = 20,
    rank: int | None = None,
    machine: str | None = None,
    html: Path | None = None,
    plan: Path | None = None,
    compare: Path | None = None,
    source_root: Annotated[list[Path] | None, Parameter(consume_multiple=False)] = None,
    no_source: bool = False,
    force: bool = False,
) -> None:
    """Show where a profile's memory time goes, and what to change.

    Parameters
    ----------
    profile
        A directory that `whymiss run`, `replay`, `sample` or `import` wrote.
    by
        What a row is: a variable with its fields, a function, a function with its callees
        (inclusive), a function with its variables, a source line, an instruction, a thread or a
        cache level. From samples: cores, latencies, latencies by address, the samples themselves,
        or the cache model's estimate.
        For parallel programs: shared cache lines, traffic between NUMA nodes, each thread's range
        of a variable, pages, locks and barriers, phases, or MPI ranks. Also: every finding, the
        machines side by side, before and after a what-if, a policy's moves, programs replayed
        together, the miss curves of a sweep, reuse distances, or the roofline and its verdict.
        After --dram: the DRAM's traffic.
    top
        How many rows to show; 0 shows all.
    rank
        Show one rank of an MPI job. The default is the whole job.
    machine
        Which of the profile's machines to show. The default is the first.
    html
        Write every view to this file: one page that opens offline in a browser.
    plan
        Write the findings that `whymiss apply` can cure to this file, as a plan.
    compare
        A second profile for the page to show beside the first.
    source_root
        A directory in which to look for the page's source files; may be given several times.
    no_source
        Leave source code out of the page.
    force
        Replace the page or the plan if it exists.
    """
    if plan:
        if html or compare or source_root or no_source:
            raise WhymissError("--plan and the page's options do not go together; run it twice.")
        from whymiss.report.plan import write_plan

        write_plan(plan, force, profile, rank, machine)
        return
    if html:
        from whymiss.report.page import write_page
        from whymiss.report.page.sources import Sources

        if no_source and source_root:
            raise WhymissError("--no-source and --source-root contradict each other; give one.")
        sources = None if no_source else Sources(source_root or [])
        write_page(html, force, profile, compare, sources, rank, machine)
        return
    if compare or source_root or no_source or force:
        raise WhymissError(
            "--compare, --source-root, --no-source and --force are for the page; add --html FILE."
        )
    from whymiss.report.summary import print_report

    print_report(profile, by, top or None, rank, machine)
