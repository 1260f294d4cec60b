"""The tables of accesses and misses: by instruction, by function and by cache level."""

import re
from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from whymiss.pipeline.outcome import Outcome
from whymiss.pipeline.tabulate.columns import attributes, charged_sites, distinct_numbers
from whymiss.pipeline.tabulate.labels import Labels
from whymiss.pipeline.tabulate.work import fault_columns, work_columns
from whymiss.profile.writer import Coded, Column, Table

_CAUSES = ("misses", "cold", "capacity", "conflict", "coherence")
_COUNT = re.compile(r"loads|stores|prefetches|(l|tlb)\d+_\w+|\w+_sharing_misses|\w+_dram")


def cost_tables(outcome: Outcome, labels: Labels) -> dict[str, Table]:
    rows, levels = outcome.results.rows, outcome.results.levels
    offsets = rows["offset_low"], rows["offset_high"], rows["offset_step"]
    sizes = outcome.sites.table["size"][rows["site"]]
    return {
        "costs": {
            "process": rows["process"],
            "thread": rows["thread"],
            **_places(outcome, labels),
            **labels.objects(rows["object"]),
            "field": labels.fields(rows["object"], *offsets, sizes),
            **_counts(outcome),
            **work_columns(outcome),
            **fault_columns(outcome),
        },
        "functions": _functions(outcome),
        "levels": {column: [level[column] for level in levels] for column in levels[0]},
    }


def _places(outcome: Outcome, labels: Labels) -> Table:
    rows, sites = outcome.results.rows, outcome.sites
    numbers, codes = distinct_numbers(charged_sites(rows))
    locations = list(map(labels.locate, numbers))
    columns = attributes(locations, "function", "file", "line", "module")
    columns["address"] = [sites.addresses[site].address for site in numbers]
    # Code without a line has nothing inlined, and may be in no function at all, as a PLT is.
    functions = sites.table["function"][numbers].tolist()
    columns["outer_function"] = [
        outcome.names.function_name(function) if function and line else name
        for name, line, function in zip(
            columns["function"], columns["line"], functions, strict=True
        )
    ]
    return {name: Coded(values, codes) for name, values in columns.items()}


def _counts(outcome: Outcome) -> Table:
    rows, machine = outcome.results.rows, outcome.machine
    columns: dict[str, Column] = {name: rows[name] for name in rows if _COUNT.fullmatch(name)}
    columns |= {f"llc_{cause}": rows[f"l{len(machine.caches)}_{cause}"] for cause in _CAUSES}
    if machine.tlbs:
        columns["tlb_misses"] = rows[f"tlb{len(machine.tlbs)}_misses"]
    return columns | _memtime(outcome, rows)


def _functions(outcome: Outcome) -> Table:
    inclusive = outcome.results.inclusive
    counts = ["process", "thread", "loads", "stores", "l1_misses", "llc_misses"]
    if outcome.machine.tlbs:
        counts.append("tlb_misses")
    numbers, codes = distinct_numbers(inclusive["function"])
    name = outcome.names.function_name
    return {
        "function": Coded([name(number) if number else None for number in numbers], codes),
        "module": Coded([outcome.sites.functions[number].path for number in numbers], codes),
        **{name: inclusive[name] for name in counts},
        **_memtime(outcome, inclusive),
    }


def _memtime(outcome: Outcome, rows: Mapping[str, NDArray[Any]]) -> dict[str, Column]:
    return {"memtime": rows["cycles"] / outcome.machine.hertz}
