"""Turns samples, from the kernel or from a file, into a profile."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from whymiss.pipeline.sampled.inputs import Attribution, Counts, Setting
    from whymiss.profile.writer import Run
    from whymiss.sampling.samples import Batch


def sampled_run(
    batch: Batch,
    setting: Setting,
    attribution: Attribution | None = None,
    counts: Counts | None = None,
) -> Run:
    """With its findings. What `attribution` leaves unknown is named from the mappings."""
    from whymiss.advise.findings import add_findings
    from whymiss.pipeline.sampled.survey import Survey
    from whymiss.pipeline.sampled.tables import tabulate

    run = tabulate(Survey(batch, setting, attribution), counts)
    add_findings(run, setting.machine, None)
    return run
