"""The part of a profile that a report shows at one time."""

import itertools
import json
from functools import cached_property
from pathlib import Path

from whymiss.errors import WhymissError
from whymiss.profile.reader import Profile, Row
from whymiss.report import breakdown
from whymiss.spelling import plain
from whymiss.text import percent, plural, short


def choose_machine(machines: list[str], wanted: str | None, path: Path) -> str:
    if wanted is None or wanted in machines:
        return machines[0] if wanted is None else wanted
    # The file that `run --machine` was given is usually named after its machine.
    for spelling, machine in itertools.product((wanted, Path(wanted).stem), machines):
        if plain(spelling) == plain(machine):
            return machine
    names = ", ".join(map(short, machines))
    raise WhymissError(f"{path} has no machine {wanted!r:.60}; choose from {names}.")


class Extract:
    """One machine's runs."""

    def __init__(self, profile: Profile, machine: str) -> None:
        self.profile, self.machine = profile, machine

    @cached_property
    def totals(self) -> Row:
        return breakdown.totals(self.profile, self.machine)

    @property
    def population(self) -> list[str]:
        """What ran, for a heading. Processes of one thread each are not counted twice."""
        threads, processes, ranks = (self.totals[key] for key in ("threads", "processes", "ranks"))
        facts = [] if threads == processes > 1 else [plural(threads, "thread")]
        if processes > max(ranks, 1):
            facts.append(f"{processes} processes")
        if ranks:
            facts.append(f"{ranks} ranks" if ranks > 1 else f"rank {self.totals['first_rank']}")
        return facts

    @cached_property
    def first_run(self) -> Row:
        return self.rows("FROM runs WHERE machine = $1 ORDER BY run LIMIT 1")[0]

    @cached_property
    def description(self) -> Row:
        """The machine, as `machine show --format json` gives it."""
        return dict(json.loads(self.first_run["machine_json"] or "{}"))

    @cached_property
    def foreign_format(self) -> str | None:
        """That of the other tool's traces, which have no names, if the profile is of such alone."""
        sources = [run["source"] for run in self.rows("FROM runs WHERE machine = $1 ORDER BY run")]
        is_own = self.sampler or set(sources) & {"simulation", "replay"}
        return None if is_own else str(sources[0])

    @cached_property
    def is_of_bus(self) -> bool:
        """Whether it is of traces of the memory bus, which have requests but no accesses."""
        return bool(self.foreign_format) and not self.totals["accesses"] and self.has_rows("dram")

    @cached_property
    def sampler(self) -> str | None:
        """One of "timer", "hardware" and "faults", if the profile is made of samples."""
        if not self.profile.stores("sample_events"):
            return None
        return str(self.rows("SELECT sampler FROM runs WHERE machine = $1")[0]["sampler"])

    @cached_property
    def sampling(self) -> Row:
        """Of all ranks together."""
        [row] = self.rows(
            "SELECT min(source) AS source, sum(samples) AS samples, sum(lost) AS lost, "
            "sum(throttled) AS throttled FROM runs WHERE machine = $1"
        )
        return row

    @cached_property
    def estimation(self) -> str | None:
        """What to add to a heading, if the figures were scaled up from bursts."""
        if not self.has_rows("bursts"):
            return None
        [row] = self.rows(
            "SELECT (SELECT count(*) FROM bursts WHERE machine = $1) AS bursts, "
            "avg(coalesce(simulated_share, 1)) AS share FROM runs WHERE machine = $1"
        )
        return (
            f"estimated from {plural(row['bursts'], 'burst')} with "
            f"{percent(row['share'], 1)} of the accesses"
        )

    @cached_property
    def has_changes(self) -> bool:
        """Whether the counts are those of a what-if."""
        return self.has_rows("what_ifs")

    def has_rows(self, table: str) -> bool:
        """Quick for a table that the profile lacks, as most do."""
        return self.profile.stores(table) and bool(
            self.rows(f"SELECT 1 FROM {table} WHERE machine = $1 LIMIT 1")
        )

    def rows(self, sql: str, *parameters: object) -> list[Row]:
        """$1 is the machine."""
        return self.profile.rows(sql, [self.machine, *parameters])
