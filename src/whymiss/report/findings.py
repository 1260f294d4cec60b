"""What to change, and what each change would gain."""

from whymiss.profile.reader import Row
from whymiss.report.extract import Extract
from whymiss.report.plan import print_plan_hint
from whymiss.report.sheet import Sheet
from whymiss.text import numbered, percent, plural

_BRIEF = 5  # findings under the table of variables
_BRIEF_MINOR = 2  # if there are no others
_WORTHWHILE = 1.045  # the least gain that is printed as 1.05
_NOTICEABLE = 1e-3  # seconds
_UNSURE = "Unsure, and may gain nothing:"
_UNEXAMINED = """
    SELECT sum(memtime) AS memtime FROM costs JOIN objects USING (run, object_id)
    WHERE costs.machine = $1 AND basis IN ('region', 'none')
"""
_FINDINGS = """
    SELECT run, rank, mpi_rank, kind, file, line, cause, change, gain_low, gain_high, minor,
        certain, record_command, replay_command,
        list(object) FILTER (object IS NOT NULL) AS objects,
        list(variable_id) FILTER (object IS NOT NULL) AS variable_ids, min(function) AS function
    FROM findings WHERE machine = $1 GROUP BY ALL
    ORDER BY minor, certain DESC, gain_low DESC, run, rank
"""


def by_finding(sheet: Sheet) -> None:
    findings = ranked(sheet)
    if findings is None:
        sheet.say("This profile has no findings; run the program again.")
    else:
        _print(sheet, findings, findings[: sheet.top], "--top 0 shows all")


def briefly(sheet: Sheet) -> list[Row]:
    """Prints the chief findings, and returns them."""
    findings = ranked(sheet)
    if findings is None:
        return []
    shown = [row for row in findings if not row["minor"]][:_BRIEF] or findings[:_BRIEF_MINOR]
    _print(sheet, findings, shown, "`report --by finding` shows all")
    return shown


def ranked(extract: Extract) -> list[Row] | None:
    """None if the profile was written without looking for any."""
    runs = extract.rows(
        "SELECT run, mpi_rank, seconds, model_seconds FROM runs WHERE machine = $1 AND advised"
    )
    if not runs:
        return None
    findings = extract.rows(_FINDINGS) if extract.has_rows("findings") else []
    clock = "seconds" if extract.sampler else "model_seconds"
    if len(runs) == 1 or any(run[clock] is None for run in runs):
        return findings
    from whymiss.advise.findings.job import job_findings, series_findings

    # Sampled ranks all take as long, since they wait for each other: none is the slowest.
    if runs[0]["mpi_rank"] is None or extract.sampler:
        return series_findings(findings, {run["run"]: run[clock] for run in runs})
    return job_findings(findings, {run["mpi_rank"]: run["model_seconds"] for run in runs})


def verdict(extract: Extract, findings: list[Row]) -> str | None:
    """What there is to say if no finding is a sure gain."""
    if format := extract.foreign_format:
        return f"Findings need variables, which a {format} trace does not name."
    if any(row["certain"] and not row["minor"] for row in findings):
        return None
    may_be_worth_it = any(row["gain_high"] >= _WORTHWHILE for row in findings)
    if extract.sampler and not may_be_worth_it:
        found = "only to minor changes" if findings else "to no change that is worth 5%"
        more = "`whymiss run` finds more kinds of fault"
        return f"The samples point {found}; {more}.{_unexamined(extract)}"
    further, sure = "further " * extract.has_changes, "sure to be " * may_be_worth_it
    return f"No {further}change was found that is {sure}worth 5%.{_unexamined(extract)}"


def _unexamined(extract: Extract) -> str:
    """Unless this is said, a stripped program seems to have no fault."""
    memtime, whole = extract.rows(_UNEXAMINED)[0]["memtime"] or 0, extract.totals["memtime"] or 0
    if memtime <= max(whole / 2, _NOTICEABLE):
        return ""
    return f" But advice needs variables, and {percent(memtime, whole)} of memory time is on none."


def _print(sheet: Sheet, findings: list[Row], shown: list[Row], how_to_see_all: str) -> None:
    if sentence := verdict(sheet, findings):
        sheet.say(sentence)
    if sheet.foreign_format:
        return
    recorded = set()
    first_unsure = next((row for row in shown if not row["certain"]), None)
    for number, row in enumerate(shown, 1):
        if row is first_unsure:
            sheet.say(_UNSURE)
        commands = [row.get("record_command"), row.get("replay_command")]
        if commands[0] in recorded:
            commands[0] = None
        recorded.add(row.get("record_command"))
        _print_one(sheet, number, row, list(filter(None, commands)))
        print_plan_hint(sheet, row, " " * len(f"{number}. "))
    if left_out := findings[len(shown) :]:
        noun = "minor finding" if left_out[0]["minor"] else "finding"
        sheet.terminal.say(f"{plural(len(left_out), f'more {noun}')}; {how_to_see_all}.", "dim")


def _print_one(sheet: Sheet, number: int, row: Row, commands: list[str]) -> None:
    label = f"{number}. "
    terminal, indent = sheet.terminal, " " * len(label)
    ranks = f"On {numbered('rank', row['ranks'])}: " if "ranks" in row else ""
    sheet.separate()
    terminal.paragraph(ranks + row["cause"], label)
    terminal.paragraph(row["change"], indent)
    if row["certain"]:
        terminal.say(f"{indent}Gain: {_gain(row)}{' (minor)' * row['minor']}", "bold")
    else:
        terminal.say(f"{indent}Gain: none, or {_gain(row)} if it can be done")
    for lead, command in zip(["Test:", "     "], commands, strict=False):
        terminal.say(f"{indent}{lead} {command}")


def _gain(row: Row) -> str:
    digits = 2 if row["gain_high"] < 1.5 else 1
    low, high = (f"{row[end]:.{digits}f}" for end in ("gain_low", "gain_high"))
    return f"{low}-{high}x" if low != high else f"{high}x"
