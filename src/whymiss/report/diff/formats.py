"""A diff for the terminal, for a review's comments, and for programs."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from whymiss.report import compare
from whymiss.report.diff.changes import Change, Diff, MachineDiff
from whymiss.report.terminal import Heading, Terminal, figures
from whymiss.text import UNKNOWN, count, margin, plural, printable, short

TOP = 10
_LEAST_PERCENT = 0.05  # which is the least that shows as 0.1%
_MOST_CULPRITS = 5
_CULPRIT = 0.1  # share of the greatest growth
_SPARE = "true sharing", "accesses", "TLB misses", "remote lines", "false sharing", "L1 misses"
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~#!$@]")


class Table(NamedTuple):
    headings: list[Heading]
    lines: list[list[str]]


class Sentence(NamedTuple):
    text: str
    style: str = ""


def print_diff(diff: Diff, fail_over: float | None, top: int | None) -> None:
    terminal = Terminal()
    for index, block in enumerate(_blocks(diff, fail_over, top)):
        if index and (isinstance(block, Table) or "bold" in block.style):
            terminal.say()
        if isinstance(block, Table):
            terminal.table(block.headings, block.lines, spare=_SPARE)
        else:
            terminal.say(*block)


def markdown(diff: Diff, fail_over: float | None = None, top: int | None = TOP) -> str:
    blocks = _blocks(diff, fail_over, top)
    return "\n".join(_table(b) if isinstance(b, Table) else _paragraph(b) for b in blocks)


def document(diff: Diff, fail_over: float | None) -> dict[str, object]:
    return {
        "before": printable(str(diff.before)),
        "after": printable(str(diff.after)),
        "fail_over": fail_over,
        "failed": None if fail_over is None else bool(diff.regressions(fail_over)),
        "warnings": diff.obstacles + diff.warnings,
        "machines": diff.machines,
    }


def verdicts(diff: Diff, fail_over: float) -> Iterator[Sentence]:
    if not (regressions := diff.regressions(fail_over)):
        is_close = any(
            each.total.percent > fail_over and each.total.error for each in diff.machines
        )
        limit = f"{fail_over:g}%" + " plus the error of the estimates" * is_close
        yield Sentence(f"Passed: memory time grew by no more than {limit}.", "bold green")
    for each in regressions:
        grown = [change for change in each.variables if change.percent > 0][:_MOST_CULPRITS]
        culprits = [c.name for c in grown if c.percent >= _CULPRIT * grown[0].percent]
        yield Sentence(
            f"Failed: memory time grew by {each.total.percent:,.2f}% on {short(each.machine)}, "
            f"more than {fail_over:g}%. It grew most in {', '.join(culprits)}.",
            "bold red",
        )


def _blocks(diff: Diff, fail_over: float | None, top: int | None) -> Iterator[Table | Sentence]:
    for each in diff.machines:
        yield from _machine(each, top)
    for warning in diff.obstacles + diff.warnings:
        yield Sentence(warning, "yellow")
    if fail_over is not None:
        yield from verdicts(diff, fail_over)


def _machine(diff: MachineDiff, top: int | None) -> Iterator[Table | Sentence]:
    total = diff.total
    yield Sentence(f"Memory time on {short(diff.machine)}: {_signed(total)}.", "bold")
    lines = compare.total_lines([total.before or {}, total.after or {}])
    totals = [line for line in lines if set(line[1:]) != {UNKNOWN}]
    yield Table([Heading("whole run"), *figures("before", "after")], totals)
    counts = {title: compare.COUNTS[title] for title, *_ in totals[1:]}
    for noun, changes in ("variable", diff.variables), ("function", diff.functions):
        changed = [each for each in changes if not top or abs(each.percent) >= _LEAST_PERCENT]
        if changed:
            headings = [Heading(noun), *figures("before", "after", "of run", *counts)]
            yield Table(headings, [_line(each, counts.values()) for each in changed[:top]])
        if more := len(changed) - len(changed[:top]):
            yield Sentence(f"{plural(more, f'more {noun}')} changed; --top 0 shows all.", "dim")


def _line(change: Change, counts: Iterable[str]) -> list[str]:
    before, after = compare.times([change.before, change.after])
    renamed = change.name_before not in (None, change.name)
    return [
        f"{change.name} (was {change.name_before})" if renamed else change.name,
        before if change.before else "new",
        after if change.after else "gone",
        _signed(change),
        *(_added(change, name) for name in counts),
    ]


def _added(change: Change, name: str) -> str:
    old, new = (side[name] if side else 0 for side in (change.before, change.after))
    if old is None or new is None:
        return UNKNOWN
    return ("+" if new > old else "-" if new < old else "") + count(abs(new - old))


def _signed(change: Change) -> str:
    text = f"{change.percent:+,.1f}%" if abs(change.percent) >= _LEAST_PERCENT else "0.0%"
    return text if change.error is None else f"{text} {margin(change.error / 100)}"


def _paragraph(sentence: Sentence) -> str:
    text = _MARKUP.sub(r"\\\g<0>", printable(sentence.text))
    return f"**{text}**\n" if "bold" in sentence.style else f"{text}\n"


def _table(table: Table) -> str:
    titles = [heading.title for heading in table.headings]
    rule = ["--:" if heading.numeric else "---" for heading in table.headings]
    lines = [[_code(name), *rest] for name, *rest in table.lines]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in (titles, rule, *lines))


def _code(name: str) -> str:
    """In a code span nothing is markup, a link or a mention, but a bar still ends the cell."""
    text = printable(name).replace("|", r"\|")
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if fence[1:] else f"`{text}`"
