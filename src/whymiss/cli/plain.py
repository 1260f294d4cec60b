"""Runs the commands whose start is worth hurrying, if their words are too plain to need a parser.

Loading the parser takes longer than all else that precedes a program at native speed.
"""

from pathlib import Path
from typing import Any

import whymiss

# The keyword of each option that is known here.
_FLAGS = {"--force": "force", "--fast": "fast", "--start-paused": "start_paused"}
_VALUES = {"-o": "output", "--output": "output", "--machine": "machine"}
_SAVING = {"output", "force"}


def run_plainly(arguments: list[str]) -> int | None:
    """Gives the exit status, or None for words that are left to the parser."""
    end = arguments.index("--") if "--" in arguments else len(arguments)
    words, options = _without_options(arguments[:end])
    if any(word.startswith("-") for word in words):
        return None
    match words, arguments[end:]:
        case ["apply", plan], ["--", *command] if command and not options:
            from whymiss.cli.apply import run_plan

            return run_plan(Path(plan), command)
        case ["run"], ["--", *command] if command:
            from whymiss.cli.console import Console

            with Console() as console:
                whymiss.run(command, **options, observer=console)
            return console.status
        case ["sample"], ["--", *command] if command and options.keys() <= _SAVING:
            from whymiss.cli.console import Console

            with Console(counted="samples") as console:
                whymiss.sample(command, **options, observer=console)
            return console.status
        case ["import", file], [] if options.keys() <= _SAVING:
            from whymiss.cli.console import Console

            with Console() as console:
                whymiss.import_samples(file, **options, observer=console)
            return 0
    return None


def _without_options(arguments: list[str]) -> tuple[list[str], dict[str, Any]]:
    """Takes out the commonest options, each once."""
    words, rest = arguments[:1], arguments[1:]
    options: dict[str, Any] = {}
    while rest:
        word = rest.pop(0)
        has_value = bool(rest and rest[0]) and not rest[0].startswith("-")
        if word in _FLAGS and _FLAGS[word] not in options:
            options[_FLAGS[word]] = True
        elif word in _VALUES and _VALUES[word] not in options and has_value:
            options[_VALUES[word]] = rest.pop(0)
        else:
            words.append(word)
    if "output" in options:
        options["output"] = Path(options["output"])
    return words, options
