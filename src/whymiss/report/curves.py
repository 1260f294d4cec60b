"""A sweep's miss curves: a row for each variable, and a column for each point."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from whymiss.profile.reader import Row, open_profile
from whymiss.report import caveats, variables
from whymiss.report.extract import Extract
from whymiss.report.sheet import Sheet
from whymiss.report.terminal import Terminal
from whymiss.report.wide import in_parts
from whymiss.sweep.fitting import TOLERATED, least_fitting
from whymiss.sweep.parameters import THREADS_PER_NODE, format_value
from whymiss.text import UNKNOWN, duration, path_word, percent, plural

Curve = dict[int, Row]  # by the parameter's value

_SUMMARY_ROWS = 10
_LEAST_SHARE = 0.01  # of the misses at some point, to be in a summary
_CURED = {"size": ("capacity", "conflict"), "ways": ("conflict",)}  # the misses that more would end
_SUMS = """
    sum(loads + stores) AS accesses, sum(misses) AS misses, sum(prefetched) AS prefetched,
    sum(capacity_misses) AS capacity, sum(conflict_misses) AS conflict, min(level) AS level,
    sum(remote_dram) AS remote_dram, sum(local_dram + remote_dram) AS dram, sum(memtime) AS memtime
"""


def print_curves(path: Path, instead_of: Path | None = None) -> None:
    """Ends a sweep, on stderr. `instead_of` is where the profile was meant to go, if not there."""
    terminal = Terminal(stderr=True)
    with open_profile(path) as profile:
        [machine] = profile.machines()
        by_curve(Sheet(terminal, profile, machine, _SUMMARY_ROWS), _LEAST_SHARE)
        for sentence in caveats.unseen(profile, machine):
            terminal.say(sentence, "yellow")
    if instead_of:
        terminal.say(caveats.displaced(path, instead_of), "yellow")
    terminal.say()
    terminal.say(f"Next: whymiss report {path_word(path)} --by curve --top 0")


def by_curve(sheet: Sheet, least_share: float = 0) -> None:
    """With `least_share`, what is left out goes unmentioned."""
    varied = parameters(sheet)
    if not varied:
        sheet.say("This profile has no miss curves; `whymiss sweep` makes them from a trace.")
    source = variables.with_variables("curves")
    for parameter in varied:
        _Plot(sheet, Sweep(sheet, parameter, source, variables.KEYS), least_share).show()


def parameters(extract: Extract) -> list[str]:
    rows = extract.rows("SELECT DISTINCT parameter FROM curves WHERE machine = $1 ORDER BY 1")
    return [row["parameter"] for row in rows]


class Sweep:
    """All variables' curves for one parameter, those with the greatest share of misses first."""

    def __init__(self, extract: Extract, parameter: str, source: str, keys: Sequence[str]) -> None:
        """`source` is SQL for the rows of `curves`, in which `keys` tell variables apart."""
        self.parameter = parameter
        points = f"value, {_SUMS} FROM {source} WHERE parameter = $2 GROUP BY ALL ORDER BY ALL"
        totals = extract.rows(f"SELECT {points}", parameter)
        self.total: Curve = {row["value"]: row for row in totals}
        curves: dict[tuple[object, ...], Curve] = defaultdict(dict)
        for row in extract.rows(f"SELECT {', '.join(keys)}, {points}", parameter):
            curves[tuple(row[key] for key in keys)][row["value"]] = row
        self.curves = sorted(curves.values(), key=self.share, reverse=True)
        is_prefetching = totals[0]["prefetched"] is not None
        self.cured = () if is_prefetching else _CURED.get(parameter.partition(".")[2], ())
        self.title = (
            f"L{totals[0]['level']} misses for each access as {parameter} varies, "
            f"on {extract.machine} {'with' if is_prefetching else 'without'} prefetchers"
        )

    def share(self, curve: Curve) -> float:
        """Of all misses, at the point where it is greatest."""
        return float(
            max(row["misses"] / (self.total[v]["misses"] or 1) for v, row in curve.items())
        )

    @property
    def fitting(self) -> str:
        """What it means that a variable fits."""
        return f"at most {TOLERATED:.1%} of its accesses are {' or '.join(self.cured)} misses"

    def fit(self, curve: Curve) -> int | None:
        if not self.cured:
            return None
        misses = {value: sum(row[cause] for cause in self.cured) for value, row in curve.items()}
        return least_fitting(misses, max(row["accesses"] for row in curve.values()))

    def verdict(self, fit: int | None) -> str:
        if fit is None:
            return f"over {self.format(max(self.total))}"
        return self.format(fit) + " or less" * (fit == min(self.total) > 1)

    def format(self, value: int) -> str:
        return format_value(self.parameter, value)


class _Plot:
    def __init__(self, sheet: Sheet, sweep: Sweep, least_share: float) -> None:
        self._sheet, self._sweep = sheet, sweep
        worthy = [each for each in sweep.curves if sweep.share(each) >= least_share]
        self._curves = worthy[: sheet.top]
        self._left_out = 0 if least_share else len(sweep.curves) - len(self._curves)

    def show(self) -> None:
        sheet, sweep = self._sheet, self._sweep
        sheet.say(f"{sweep.title}:")
        self._table(lambda row: percent(row["misses"], row["accesses"]), with_time=True)
        if self._left_out:
            sheet.terminal.say(f"{plural(self._left_out, 'more row')}; --top 0 shows all.", "dim")
        if any(sweep.fit(curve) for curve in (*self._curves, sweep.total)):
            sheet.terminal.say(f"* It fits from here on: {sweep.fitting}.", "dim")
        if sweep.parameter == THREADS_PER_NODE:
            sheet.say("The share of memory traffic that is remote:")
            self._table(lambda row: percent(row["remote_dram"], row["dram"]), with_time=False)

    def _table(self, cell: Callable[[Row], str], with_time: bool) -> None:
        sweep = self._sweep
        names = [*variables.names([next(iter(each.values())) for each in self._curves]), "all"]
        curves = [*self._curves, sweep.total]
        fits = [sweep.fit(curve) for curve in curves]
        lines = [
            [
                name,
                *(
                    "*" * (v == fit) + cell(curve[v]) if v in curve else UNKNOWN
                    for v in sweep.total
                ),
            ]
            for name, curve, fit in zip(names, curves, fits, strict=True)
        ]
        titles = list(map(sweep.format, sweep.total))
        if sweep.cured:
            titles.append("fits from")
            lines = [[*line, sweep.verdict(fit)] for line, fit in zip(lines, fits, strict=True)]
        if with_time:
            times = [duration(row["memtime"]) for row in sweep.total.values()]
            lines.append(["memory time", *times, *[""] * bool(sweep.cured)])
        for headings, part in in_parts(self._sheet.terminal.width, "variable", titles, lines):
            self._sheet.table(headings, part)
