"""Writes a profile's plan, and points to it from the findings."""

import shlex
from pathlib import Path

from whymiss.profile.reader import Row, open_profile
from whymiss.report.extract import Extract, choose_machine
from whymiss.report.sheet import Sheet
from whymiss.report.terminal import Terminal
from whymiss.text import beside, path_word, short

_PLANNED_KINDS = "tlb", "remote", "false_sharing"


def write_plan(file: Path, force: bool, path: Path, rank: int | None, machine: str | None) -> None:
    from whymiss.report.output import new_file
    from whymiss.report.plan.suggesting import suggest_plan

    with open_profile(path, rank) as profile, new_file(file, force, "--plan") as write:
        extract = Extract(profile, choose_machine(profile.machines(), machine, path))
        command = _apply_command(extract, file)
        plan, text = suggest_plan(extract, command)
        write(text.encode(errors="replace"))
    terminal = Terminal(stderr=True)
    names = [short(rule.label) for rule in plan.rules] + ["the threads"] * bool(plan.threads)
    terminal.say(f"Wrote {file}, a plan for {', '.join(names)}.")
    if by_name := [short(r.label) for r in plan.rules if r.storage == "heap" and not r.stacks]:
        terminal.say(
            f"It finds {', '.join(by_name)} by name alone, since the profile has no allocation "
            "stack that holds for the program as it is now."
        )
    terminal.say(f"Next: {command}")


def print_plan_hint(sheet: Sheet, finding: Row, indent: str) -> None:
    if finding["kind"] not in _PLANNED_KINDS:  # most reports need not look further
        return
    from whymiss.report.plan.cures import curable

    cured = {(row["kind"], row["variable_id"]) for row, _ in curable(sheet)}
    if any((finding["kind"], each) in cured for each in finding.get("variable_ids") or ()):
        path = sheet.profile.path
        file = beside(path, ".plan.toml")
        is_first = sheet.machine == sheet.profile.machines()[0]
        option = "" if is_first else f" --machine {shlex.quote(sheet.machine)}"
        command = f"whymiss report {path_word(path)}{option} --plan {path_word(file)}"
        sheet.terminal.say(f"{indent}Plan: {command}")


def _apply_command(extract: Extract, file: Path) -> str:
    run = extract.first_run
    launcher = f"mpirun -n {run['mpi_size']} " if run["mpi_size"] else ""
    program = shlex.join(run["command"] or ["PROGRAM"])
    return f"{launcher}whymiss apply {path_word(file)} -- {program}"
