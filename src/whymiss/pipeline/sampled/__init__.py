"""Turns samples, from the kernel or from a file, into a profile."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Callable
    from pathlib import Path

    from whymiss.pipeline.sampled.inputs import Attribution, Counts, Setting
    from whymiss.pipeline.sampled.survey import Survey
    from whymiss.profile.writer import Run
    from whymiss.sampling.samples import Batch


def sampled_run(
    batch: Batch,
    setting: Setting,
    attribution: Attribution | None = None,
    counts: Counts | None = None,
) -> Run:
    """With its findings. What `attribution` leaves unknown is named from the mappings."""
    from whymiss.pipeline.sampled.survey import Survey

    return _run_of(Survey(batch, setting, attribution), counts)


def sampled_writer(
    batch: Batch, setting: Setting, attribution: Attribution | None
) -> Callable[[Path], None]:
    """Gives what fills a directory with the profile of that run alone."""
    from whymiss.pipeline.sampled.survey import Survey

    survey = Survey(batch, setting, attribution)

    from whymiss.pipeline.sampled.costs import sample_rows_table
    from whymiss.profile.writer import write_samples_first

    rows = sample_rows_table(survey)
    return lambda directory: write_samples_first(directory, rows, lambda: _run_of(survey, None))


def _run_of(survey: Survey, counts: Counts | None) -> Run:
    from whymiss.advise.findings import add_findings
    from whymiss.pipeline.sampled.tables import tabulate

    run = tabulate(survey, counts)
    add_findings(run, survey.setting.machine, None)
    return run
