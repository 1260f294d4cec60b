"""All that the page knows of a profile, as JSON."""

import importlib
import os
import pkgutil
from collections.abc import Collection
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from whymiss.profile.error_bars import STANDARD_ERRORS
from whymiss.profile.reader import open_profile
from whymiss.report.extract import choose_machine
from whymiss.report.page import views
from whymiss.report.page.aliases import aliases, cast_of
from whymiss.report.page.costs import costs_table, resamples_table
from whymiss.report.page.packing import pack
from whymiss.report.page.sampled import sampled_facts
from whymiss.report.page.scope import Scope
from whymiss.report.page.sources import Sources
from whymiss.text import path_word, printable

Json = dict[str, Any]


def page_data(
    path: Path,
    *,
    other: Path | None = None,
    sources: Sources | None = None,
    rank: int | None = None,
    machine: str | None = None,
    only: Collection[str] | None = None,
) -> Json:
    """Without `sources` it holds no source code. `only` names the views to make tables for."""
    with ExitStack() as stack:
        paths = [path, other] if other else [path]
        profiles = [stack.enter_context(open_profile(each, rank)) for each in paths]
        machines = [profile.machines() for profile in profiles]
        first = choose_machine(machines[0], machine, path)
        machines[0].sort(key=lambda each: each != first)
        scopes, casts = [], []
        for index, name in enumerate(_names(paths)):
            for each in machines[index]:
                scope = Scope(profiles[index], each, sources, sum(map(len, machines)))
                about = {"profile": name, "word": path_word(Path(name)), "isOther": index > 0}
                if other:
                    casts.append(cast_of(scope))
                    about["aliases"] = aliases(casts[0], casts[-1]) if index else {}
                scopes.append(about | _facts(scope) | {"tables": _tables(scope, only)})
    return {"scopes": scopes}


def _names(paths: list[Path]) -> list[str]:
    """As short as tells them apart: a page is passed on, and need not say where it was made."""
    absolute = [os.path.abspath(path) for path in paths]
    common = os.path.commonpath([os.path.dirname(path) for path in absolute])
    return [printable(os.path.relpath(path, common)) for path in absolute]


def _facts(scope: Scope) -> Json:
    runs = scope.rows("FROM runs WHERE machine = $1 ORDER BY run")
    [choices] = scope.rows(
        f"""
        SELECT {_choices("thread")}, {_choices("process")}, {_choices("mpi_rank")}
        FROM costs WHERE machine = $1
        """
    )
    nodes = scope.rows(
        "SELECT node FROM threads WHERE machine = $1 "
        "UNION SELECT to_node FROM node_traffic WHERE machine = $1 ORDER BY 1"
    )
    phases = scope.rows(
        f"""
        SELECT phase, first(coalesce(line, function) ORDER BY run, process) AS place,
            first("after" ORDER BY run, process) AS "after",
            first(label ORDER BY run, process) AS label
        FROM {scope.labelled("phases")} GROUP BY phase ORDER BY phase
        """
    )
    return {
        "machine": scope.machine,
        "description": scope.description,
        "command": runs[0]["command"] or [],
        "source": runs[0]["source"],
        "sampler": scope.sampler,
        **(sampled_facts(scope) if scope.sampler else {}),
        "estimation": scope.estimation,
        "standardErrors": STANDARD_ERRORS,
        "hasChanges": scope.has_changes,
        "totals": scope.totals,
        "choices": {
            **choices,
            "node": [row["node"] for row in nodes if row["node"] is not None],
            "phase": [row["phase"] for row in phases],
        },
        "phaseNames": {row["phase"]: _phase_name(row) for row in phases},
    }


def _choices(column: str) -> str:
    values = f"list(DISTINCT {column}) FILTER ({column} IS NOT NULL)"
    return f"coalesce(list_sort({values}), []) AS {column.removeprefix('mpi_')}"


def _phase_name(phase: Json) -> str:
    if not phase["phase"]:
        return "start"
    if phase["label"] and not phase["place"]:
        return str(phase["label"])
    place = f"{'after ' * bool(phase['after'])}{phase['place'] or 'a barrier'}"
    return f"{phase['label']}: {place}" if phase["label"] else place


def _tables(scope: Scope, only: Collection[str] | None) -> Json:
    tables = {"costs": costs_table(scope)}
    if scope.estimation:
        tables["resamples"] = resamples_table(scope)
    for module in pkgutil.iter_modules(views.__path__):
        if not module.name.startswith("_") and (only is None or module.name in only):
            tables |= importlib.import_module(f"{views.__name__}.{module.name}").tables(scope)
    return {name: pack(table) for name, table in tables.items() if len(table)}
