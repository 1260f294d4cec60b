"""Runs the commands whose start is worth hurrying, if their words are too plain to need a parser.

Loading the parser takes longer than all else that precedes a program at native speed.
"""

from pathlib import Path
from typing import TypedDict

import whymiss


class _Saving(TypedDict, total=False):
    output: Path
    force: bool


def run_plainly(arguments: list[str]) -> int | None:
    """Gives the exit status, or None for words that are left to the parser."""
    end = arguments.index("--") if "--" in arguments else len(arguments)
    words, saving = _without_saving(arguments[:end])
    if any(word.startswith("-") for word in words):
        return None
    match words, arguments[end:]:
        case ["apply", plan], ["--", *command] if command and not saving:
            from whymiss.cli.apply import run_plan

            return run_plan(Path(plan), command)
        case ["sample"], ["--", *command] if command:
            from whymiss.cli.console import Console

            with Console(counted="samples") as console:
                whymiss.sample(command, **saving, observer=console)
            return console.status
        case ["import", file], []:
            from whymiss.cli.console import Console

            with Console() as console:
                whymiss.import_samples(file, **saving, observer=console)
            return 0
    return None


def _without_saving(arguments: list[str]) -> tuple[list[str], _Saving]:
    """Takes out the options that say where a profile goes."""
    words, rest, saving = arguments[:1], arguments[1:], _Saving()
    while rest:
        word = rest.pop(0)
        has_value = bool(rest and rest[0]) and not rest[0].startswith("-")
        if word == "--force" and "force" not in saving:
            saving["force"] = True
        elif word in ("-o", "--output") and "output" not in saving and has_value:
            saving["output"] = Path(rest.pop(0))
        else:
            words.append(word)
    return words, saving
