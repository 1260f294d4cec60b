"""Reads the options that say what to measure, what to record and what to replace."""

import os
import re
from collections.abc import Sequence

from whymiss.errors import WhymissError
from whymiss.events.controls import (
    EVERY_FUNCTION,
    IN_REGISTERS,
    Allocator,
    Controls,
    Details,
    Replacement,
)

MAX_NAMES = 256  # for each option
MAX_LENGTH = 4096
ROLES = "size", "count", "block", "out"
SECONDS = {"ms": 0.001, "s": 1, "min": 60, "h": 3600}
SKIP = re.compile(rf"(\d{{1,15}})\s*(?:calls?)?|(\d{{0,9}}\.?\d{{1,9}})\s*({'|'.join(SECONDS)})")
SIGNATURE = re.compile(r"([^()]+)(?:\(([^()]*)\))?")

Names = str | Sequence[str]


def read_controls(
    only_in: Names = (),
    skip: int | str | None = None,
    start_paused: bool = False,
    allocator: Names = (),
    replace: Names = (),
    values: Names = (),
    stack_pointers: Names = (),
    arguments: Names = (),
) -> Controls:
    functions = _items("--only-in", only_in)
    calls, seconds = _skip(skip)
    if calls and not functions:
        raise WhymissError(
            f"--skip {calls} counts the calls of a function; name it with --only-in, "
            f"or give a time such as {calls}s."
        )
    replacements = tuple(map(_replacement, _items("--replace", replace)))
    if len({each.function for each in replacements}) < len(replacements):
        raise WhymissError("--replace is given twice for one function; give it once.")
    return Controls(
        functions,
        calls,
        seconds,
        start_paused,
        tuple(map(_allocator, _items("--allocator", allocator))),
        replacements,
        Details(
            _functions("--values", values),
            _functions("--stack-pointers", stack_pointers),
            _functions("--arguments", arguments),
        ),
    )


def control_words(controls: Controls) -> list[str]:
    """The options that would measure the same again."""
    words = [word for name in controls.only_in for word in ("--only-in", name)]
    if controls.skip_calls or controls.skip_seconds:
        words += "--skip", str(controls.skip_calls or f"{controls.skip_seconds:g}s")
    for allocator in controls.allocators:
        roles = {getattr(allocator, role): role for role in ROLES}
        parameters = ",".join(roles.get(number, "_") for number in range(1, max(roles) + 1))
        words += "--allocator", allocator.function + (parameters and f"({parameters})")
    for each in controls.replacements:
        words += "--replace", f"{each.function}={each.library}:{each.symbol}"
    return words + ["--start-paused"] * controls.start_paused


def _items(option: str, given: Names) -> tuple[str, ...]:
    items = [item.strip() for item in ([given] if isinstance(given, str) else given)]
    if len(items) > MAX_NAMES:
        raise WhymissError(f"{option} is given {len(items):,} times; give it {MAX_NAMES} at most.")
    if not all(0 < len(item) <= MAX_LENGTH and item.isprintable() for item in items):
        raise WhymissError(f"{option} is empty, too long or unprintable; give a function's name.")
    return tuple(dict.fromkeys(items))


def _functions(option: str, given: Names) -> tuple[str, ...]:
    names = _items(option, given)
    return (EVERY_FUNCTION,) if "all" in map(str.lower, names) else names


def _skip(given: int | str | None) -> tuple[int, float]:
    if given is None:
        return 0, 0
    if not (match := SKIP.fullmatch(str(given).strip().lower())):
        raise WhymissError(
            f"--skip is {given!r:.40}; give a number of calls, or a time such as 2.5s or 500ms."
        )
    calls, time, unit = match.groups()
    return (int(calls), 0) if calls else (0, float(time) * SECONDS[unit])


def _allocator(text: str) -> Allocator:
    match = SIGNATURE.fullmatch(text)
    if match and not (match[2] or "").strip():
        return Allocator(match[1].strip())
    words = [word.strip().lower() for word in match[2].split(",")] if match else []
    roles = {word: number for number, word in enumerate(words, 1) if word != "_"}
    is_whole = "size" in roles or roles.keys() == {"block"}
    is_known = roles.keys() <= {*ROLES} and len(roles) + words.count("_") == len(words)
    if not match or not is_whole or not is_known or max(roles.values()) > IN_REGISTERS:
        raise WhymissError(
            f"Cannot read --allocator {text!r:.80}; write NAME, or mark up to six parameters as "
            "size, count, block, out or _, as in 'pool_alloc(_, size)' or 'pool_free(_, block)'."
        )
    return Allocator(match[1].strip(), **roles)


def _replacement(text: str) -> Replacement:
    from whymiss.symbols.elf import load_elf

    function, _, library = (part.strip() for part in text.partition("="))
    symbol = function.rpartition("::")[2]
    if ":" in library and not os.path.exists(os.path.expanduser(library)):
        library, _, symbol = (part.strip() for part in library.rpartition(":"))
    if not (function and library and symbol):
        raise WhymissError(f"Cannot read --replace {text!r:.80}; write FUNCTION=LIBRARY[:SYMBOL].")
    elf = load_elf(os.path.realpath(os.path.expanduser(library)))
    if elf.interpreter or not elf.has_section(".dynamic"):
        raise WhymissError(f"{library} is not a shared library; build it with -shared -fPIC.")
    if elf.lookup(symbol) is None:
        raise WhymissError(
            f'{library} has no function {symbol}; define it (as extern "C" in C++), '
            f"or name another with {function}={library}:SYMBOL."
        )
    return Replacement(function, str(elf.path), symbol)
