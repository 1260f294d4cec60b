"""Turns an outcome's numbers into a profile's tables, asking for each name only once."""

import msgspec
import numpy as np

from whymiss.mpi import Rank
from whymiss.pipeline.outcome import Outcome
from whymiss.pipeline.tabulate.bursts import burst_tables
from whymiss.pipeline.tabulate.columns import attributes
from whymiss.pipeline.tabulate.costs import cost_tables
from whymiss.pipeline.tabulate.dram import dram_tables
from whymiss.pipeline.tabulate.labels import Labels
from whymiss.pipeline.tabulate.parallel import placement_tables, sharing_table, thread_tables
from whymiss.pipeline.tabulate.patterns import pattern_columns
from whymiss.pipeline.tabulate.samples import samples_table
from whymiss.pipeline.tabulate.timeline import timeline_table
from whymiss.profile.writer import Run


def tabulate(outcome: Outcome, rank: Rank | None = None) -> Run:
    labels, rows = Labels(outcome.names, outcome.results), outcome.results.rows
    tables = cost_tables(outcome, labels)
    if usage := outcome.results.dram:
        processes = [process.number for process in outcome.processes]
        tables |= dram_tables(usage, outcome.machine, labels.objects, processes)
    tables |= {
        "costs": {**tables["costs"], **pattern_columns(outcome)},
        "sharing": sharing_table(outcome, labels),
        **placement_tables(outcome, labels),
        **thread_tables(outcome, labels),
        "fields": labels.fields_table(),
        "source_files": labels.source_files_table(np.append(rows["site"], rows["caller"])),
        "samples": samples_table(outcome, labels),
        "allocation_stacks": labels.allocation_stacks_table(outcome.sites),
        # These two come after the names: damaged debug info shows only when it is read.
        "objects": labels.objects_table(),
        "notes": {"note": [*outcome.notes, *outcome.names.notes()]},
        "processes": {
            "process": [process.number for process in outcome.processes],
            **attributes(outcome.processes, "pid", "parent", "executable"),
        },
        "unfollowed": attributes(outcome.unfollowed, "executable", "reason"),
        "runs": {
            "source": [outcome.source],
            **attributes([outcome], "command", "exit_status", "partial", "seconds"),
            "machine_json": [msgspec.json.encode(outcome.machine).decode()],
            "mpi_size": [rank and rank.job.size],
            "host": [rank and rank.host],
        },
    }
    if estimation := outcome.estimation:
        tables |= burst_tables(estimation, tables["costs"], outcome.machine.hertz)
        shares = attributes([estimation], "simulated_share", "unseen_share")
        tables["runs"] = {**tables["runs"], **shares}
    run = Run(outcome.machine.name, tables, rank)
    tables["timeline"] = timeline_table(outcome, labels, run)
    return run
