"""Makes a plan of the findings that one can cure."""

import os
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from whymiss.advise.changes import Change, Verb
from whymiss.errors import WhymissError
from whymiss.events.sites import CodeAddress
from whymiss.interpose.orders import MAX_NODES, MAX_POLICIES
from whymiss.placement.plan.description import (
    ALL,
    PAGE,
    Call,
    Plan,
    Rule,
    Stack,
    Threads,
    fingerprint,
)
from whymiss.placement.plan.sources import Sources
from whymiss.placement.plan.writing import Remarks, format_plan
from whymiss.profile.reader import Row
from whymiss.report.extract import Extract
from whymiss.report.plan.cures import curable
from whymiss.symbols.libraries import is_runtime
from whymiss.text import source_line

_NEARLY = 0.97  # of the best locality, which is not worth more parts
_CALLS = """
    SELECT object_id, module, address, function, file, line FROM allocation_stacks
    WHERE machine = $1 AND run = $2 AND list_contains($3, object_id) ORDER BY object_id, depth
"""
# The traffic of a phase that only sets the data up would go wherever the pages went.
_TRAFFIC = """
    WITH setup AS (SELECT phase FROM first_touches WHERE run = $2 AND list_contains($3, object_id))
    SELECT address, node, sum(
        coalesce(samples, reads) * if(phase IN (FROM setup), 0.001, 1)::DOUBLE) AS weight
    FROM page_traffic
    WHERE machine = $1 AND run = $2 AND list_contains($3, object_id) AND node >= 0
    GROUP BY ALL HAVING weight > 0
"""
_THREADS = """
    SELECT node FROM threads WHERE machine = $1 AND run = $2 AND node >= 0
        AND process = (SELECT mode(process) FROM threads WHERE run = $2) ORDER BY thread
"""


def suggest_plan(extract: Extract, command: str) -> tuple[Plan, str]:
    """With its text, which names the command that uses it."""
    if not (cures := curable(extract)):
        raise WhymissError(
            "No finding of this profile is one that a plan can cure, such as tlb or remote; "
            "see `report --by finding`, or write a plan by hand."
        )
    planner = _Planner(extract)
    for row, change in cures:
        planner.add(row, change)
    plan = planner.plan()
    remarks = Remarks(
        [f"A plan for whymiss, from findings on {extract.machine}. Use it like this:", command],
        "The node of each thread, in the order in which they start. The nodes of the variables "
        "suit this many threads.",
        [" ".join(each) for each in planner.reasons.values()][: len(plan.rules)],
        planner.places,
    )
    return plan, format_plan(plan, remarks)


class _Planner:
    def __init__(self, extract: Extract) -> None:
        self._extract, self._sources = extract, Sources()
        self._rules: dict[int, Rule] = {}  # by variable
        self._threads: Threads | None = None
        self._builds: dict[str, str] = {}
        self.reasons: defaultdict[int, dict[str, None]] = defaultdict(dict)
        self.places: dict[Call, str] = {}

    def plan(self) -> Plan:
        return Plan(tuple(self._rules.values())[:MAX_POLICIES], self._threads, None, self._builds)

    def add(self, row: Row, change: Change) -> None:
        """Where ranks disagree on a variable's nodes, the first has its way."""
        variable = row["variable_id"]
        rule = self._rules.get(variable) or _rule_for(row)
        rule = rule._replace(stacks=tuple(dict.fromkeys([*rule.stacks, *self._stacks(row)])))
        if change.verb == Verb.HUGE_PAGES:
            rule = rule._replace(huge_pages=True)
        elif change.verb == Verb.ALIGN:
            rule = rule._replace(align=change.options["to"])
        elif (rule.node, rule.interleave, rule.block) == (None, None, None):
            rule = rule._replace(**self._nodes(row, change))
        self._rules[variable] = rule
        if not any(reason.startswith(row["kind"]) for reason in self.reasons[variable]):
            self.reasons[variable][f"{row['kind']}: {row['cause']}"] = None

    def _nodes(self, row: Row, change: Change) -> dict[str, Any]:
        if change.verb == Verb.INTERLEAVE:
            return {"interleave": ALL}
        # The pages are right only while the threads stay where they were.
        threads = tuple(each["node"] for each in self._extract.rows(_THREADS, row["run"]))
        self._threads = self._threads or (Threads(nodes=threads) if threads else None)
        if change.verb == Verb.BIND:
            return {"node": change.options["node"]}
        traffic = self._extract.rows(_TRAFFIC, row["run"], row["ids"])
        if traffic and (row["blocks"] or 1) == 1:
            return {"block": best_parts(traffic, max(len(threads), 2))}
        return {"block": threads[:MAX_NODES] or ALL}  # as a static schedule divides each block

    def _stacks(self, row: Row) -> list[Stack]:
        by_object = defaultdict(list)
        for call in self._extract.rows(_CALLS, row["run"], row["ids"]):
            if not is_runtime(call["module"]) and call["function"] != "_start":
                by_object[call["object_id"]].append(call)
        stacks = [calls for calls in by_object.values() if all(map(self._is_still_there, calls))]
        return [tuple(map(self._call, calls)) for calls in stacks]

    def _is_still_there(self, call: Row) -> bool:
        """The program may have been rebuilt since it was profiled."""
        place = CodeAddress(call["module"], call["address"])
        return self._sources.has_call(place, call["function"], call["line"])

    def _call(self, row: Row) -> Call:
        call = Call(os.path.basename(row["module"]), row["address"])
        if call.module not in self._builds:
            self._builds[call.module] = fingerprint(row["module"]) or "unknown"
        self.places[call] = ", ".join(filter(None, [row["function"], source_line(row)]))
        return call


def _rule_for(row: Row) -> Rule:
    is_static = row["storage"] == "static"
    return Rule(
        name=row["object"],
        function=row["function"] or None,
        storage="static" if is_static else "heap",
        # A block that is freed and made again counts twice, so this errs low.
        min_size=1 if not is_static and (row["block_size"] or PAGE) < PAGE else None,
    )


def best_parts(traffic: Sequence[Row], most: int) -> tuple[int, ...]:
    """The nodes of as few equal parts as keep nearly all the traffic local that any could."""
    address, node, weight = (
        np.array([row[name] for row in traffic], np.float64)
        for name in ("address", "node", "weight")
    )
    place = (address - address.min()) / (np.ptp(address) + PAGE)
    choices = []
    for parts in range(1, min(most, MAX_NODES) + 1):
        weights = np.zeros((parts, int(node.max()) + 1))
        np.add.at(weights, ((place * parts).astype(int), node.astype(int)), weight)
        choices.append((weights.max(axis=1).sum(), tuple(weights.argmax(axis=1).tolist())))
    best = max(local for local, _ in choices)
    return next(nodes for local, nodes in choices if local >= _NEARLY * best)
