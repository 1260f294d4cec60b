"""Reads a plan's TOML file."""

import os
import re
import tomllib
from collections.abc import Callable, Mapping
from functools import reduce
from operator import xor
from pathlib import Path
from typing import Any

from whymiss.errors import WhymissError
from whymiss.interpose.orders import MAX_COLOUR_BITS, MAX_NODES, MAX_POLICIES, MAX_SEATS
from whymiss.placement.plan.description import (
    ALL,
    PAGE,
    VERSION,
    Call,
    Colours,
    Nodes,
    Plan,
    Rule,
    Stack,
    Threads,
)

MAX_BYTES = 16 << 20
LARGEST_ALIGNMENT = 1 << 30
ACTIONS = "node", "interleave", "block", "huge_pages", "align", "colours"
_RIVALS = {
    ("node", "interleave"): "",
    ("node", "block"): "",
    ("interleave", "block"): "",
    ("huge_pages", "colours"): ", but a huge page has frames of many colours",
    ("interleave", "colours"): ", but colours are chosen for one node at a time",
}

Parser = Callable[[Any], Any]


class _Wanted(Exception):
    """What a value should have been."""


def read_plan(path: Path) -> Plan:
    try:
        with path.open("rb") as file:
            plan = parse_plan(file.read(MAX_BYTES + 1))
    except OSError as error:
        raise WhymissError(
            f"Cannot read the plan {path}: {error.strerror}; "
            "write one with `whymiss report PROFILE --plan FILE`."
        ) from None
    except ValueError as error:
        raise WhymissError(f"Bad plan {path}: {error}.") from None
    if plan.colours and (machine := plan.colours.machine) and os.path.isfile(path.parent / machine):
        return plan._replace(colours=plan.colours._replace(machine=str(path.parent / machine)))
    return plan


def parse_plan(data: bytes) -> Plan:
    """Raises ValueError with a cause and a remedy."""
    if len(data) > MAX_BYTES:
        raise ValueError("it is larger than 16 MiB; name a plan's TOML file")
    try:
        document = tomllib.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8 text; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is not valid TOML; correct this: {error}") from None
    # Before all else, since a later version may have other keys.
    if type(version := document.get("version")) is int and version > VERSION:
        raise ValueError(f"it is of version {version}, and this whymiss reads {VERSION}; upgrade")
    fields = _table(document, _TOP, "the top level")
    rules = fields.get("variable", ())
    plan = Plan(rules, fields.get("threads"), fields.get("colours"), fields.get("builds", {}))
    if not rules and not plan.threads:
        raise ValueError("it has nothing to do; add a [[variable]] or [threads]")
    if not plan.colours and any(rule.colours for rule in rules):
        raise ValueError('it does not say what a colour is; add [colours] with by = "cache"')
    return plan


def _table(table: Any, parsers: Mapping[str, Parser], place: str) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise _Wanted("a table")
    fields = {}
    for typed, value in table.items():
        key = _word(typed).replace("color", "colour")
        if key not in parsers:
            from whymiss.spelling import hint

            advice = hint(key[:60], parsers).rstrip(".?")
            raise ValueError(f"{place} has the unknown key {typed!r:.60}; {advice}")
        if key in fields:
            raise ValueError(f"{place} has {key} twice; remove one")
        try:
            fields[key] = parsers[key](value)
        except _Wanted as wanted:
            raise ValueError(f"{key} in {place} is {value!r:.60}; make it {wanted}") from None
    return fields


def _word(text: str) -> str:
    return "_".join(text.lower().replace("-", " ").split())


def _rules(tables: Any) -> tuple[Rule, ...]:
    if not isinstance(tables, list) or len(tables) > MAX_POLICIES:
        raise _Wanted(f"at most {MAX_POLICIES} tables that each start with [[variable]]")
    return tuple(_rule(table, f"variable {number}") for number, table in enumerate(tables, 1))


def _rule(table: Any, place: str) -> Rule:
    fields = _table(table, _RULE, place)
    rule = Rule(**fields)
    if not (rule.name or rule.at or rule.function or rule.stacks):
        raise ValueError(f'{place} does not say which it is; give it a name, or at = "FILE:LINE"')
    if fields.keys().isdisjoint(ACTIONS):
        raise ValueError(f"{place} has nothing to do; give it one of {', '.join(ACTIONS)}")
    for rivals, reason in _RIVALS.items():
        if all(fields.get(key, False) is not False for key in rivals):
            raise ValueError(f"{place} has both {' and '.join(rivals)}{reason}; remove one")
    return rule


def _threads(table: Any) -> Threads:
    fields = _table(table, {"bind": _binding, "nodes": _list(MAX_NODES, MAX_SEATS)}, "[threads]")
    if len(fields) != 1:
        raise ValueError("[threads] needs either bind or nodes; give it one of them")
    return Threads(**fields)


def _colours(table: Any) -> Colours:
    parsers = {"by": _choice("cache", "banks"), "machine": _text, "masks": _masks}
    colours = Colours(**_table(table, parsers, "[colours]"))
    if bool(colours.masks) == bool(colours.by) or (colours.masks and colours.machine):
        raise ValueError("[colours] needs either by and a machine, or masks; give it one of them")
    return colours


def _builds(table: Any) -> dict[str, str]:
    if not isinstance(table, dict):
        raise _Wanted("a table")
    return {name: _text(build) for name, build in table.items()}


def _text(value: Any) -> str:
    if not isinstance(value, str) or not value.strip() or "\0" in value:
        raise _Wanted("a quoted string")
    return value.strip()


def _choice(*words: str) -> Parser:
    def parse(value: Any) -> str:
        if not isinstance(value, str) or _word(value) not in words:
            raise _Wanted(" or ".join(f'"{word}"' for word in words))
        return _word(value)

    return parse


def _flag(value: Any) -> bool:
    if not isinstance(value, bool):
        raise _Wanted("true or false")
    return value


def _number(low: int, high: int) -> Parser:
    def parse(value: Any) -> int:
        if isinstance(value, str) and re.fullmatch(r"\s*[0-9]{1,18}\s*", value):
            value = int(value)
        if type(value) is not int or not low <= value <= high:
            raise _Wanted(f"a whole number from {low} to {high}")
        return value

    return parse


def _size(value: Any) -> int:
    if isinstance(value, str):
        from whymiss.machine.units import parse_size

        try:
            value = parse_size(value)
        except ValueError as wanted:
            raise _Wanted(wanted) from None
    return int(_number(1, 1 << 47)(value))


def _alignment(value: Any) -> int:
    if (size := _size(value)).bit_count() != 1 or size > LARGEST_ALIGNMENT:
        raise _Wanted("a power of two, up to 1 GiB")
    return size


def _list(limit: int, most: int) -> Callable[[Any], tuple[int, ...]]:
    """Of numbers under a limit. Order and repetition are kept."""

    def parse(value: Any) -> tuple[int, ...]:
        wanted = _Wanted(f'up to {most} numbers under {limit}, such as [0, 1] or "0-3,8"')
        text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
        numbers: list[int] = []
        for part in re.split(r"[\s,;]+", "-".join(map(str.strip, text.split("-")))):
            match = re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", part)
            if not match or not int(match[1]) <= (last := int(match[2] or match[1])) < limit:
                raise wanted
            numbers += range(int(match[1]), last + 1)
            if len(numbers) > most:
                raise wanted
        return tuple(numbers)

    return parse


def _words_or(words: tuple[str, ...], numbers: Parser) -> Parser:
    def parse(value: Any) -> Any:
        if isinstance(value, str) and _word(value) in words:
            return _word(value)
        try:
            return numbers(value)
        except _Wanted as wanted:
            raise _Wanted(", ".join([*(f'"{word}"' for word in words), f"or {wanted}"])) from None

    return parse


def _nodes(value: Any) -> Nodes:
    nodes: Nodes = ALL if value is True else _words_or((ALL,), _list(MAX_NODES, MAX_NODES))(value)
    return nodes


def _line(value: Any) -> tuple[str, int]:
    file, _, line = (part.strip() for part in _text(value).rpartition(":"))
    if not file or not re.fullmatch("[0-9]{1,9}", line):
        raise _Wanted('a file and a line, such as "grid.c:12"')
    return os.path.normpath(file), int(line)


def _stacks(value: Any) -> tuple[Stack, ...]:
    if not isinstance(value, list) or not all(isinstance(each, list) and each for each in value):
        raise _Wanted("an array of arrays of calls, or remove it")
    return tuple(tuple(map(_call, stack)) for stack in value)


def _call(value: Any) -> Call:
    if not (match := re.fullmatch(r"(.+)\+0x([0-9a-fA-F]{1,16})", _text(value), re.DOTALL)):
        raise _Wanted('calls such as "solver+0x1a2b", or remove it')
    return Call(match[1], int(match[2], 16))


def _masks(value: Any) -> tuple[int, ...]:
    lowest = PAGE.bit_length() - 1
    wanted = _Wanted(
        f'up to {MAX_COLOUR_BITS} masks of address bits {lowest} to 63, such as ["13", "14^18"]'
    )
    if not isinstance(value, list) or not 0 < len(value) <= MAX_COLOUR_BITS:
        raise wanted
    try:
        bits = [[*map(_number(lowest, 63), str(mask).split("^"))] for mask in value]
    except _Wanted:
        raise wanted from None
    masks, span = tuple(reduce(xor, (1 << bit for bit in each)) for each in bits), {0}
    for mask in masks:
        if mask in span:  # half the colours would have no frame
            raise _Wanted("masks of which none is 0 or the XOR of others")
        span |= {mask ^ each for each in span}
    return masks


_binding = _words_or(("compact", "spread"), _list(MAX_SEATS, MAX_SEATS))
_RULE: dict[str, Parser] = {
    "name": _text,
    "function": _text,
    "at": _line,
    "storage": _choice("heap", "static"),
    "min_size": _size,
    "stacks": _stacks,
    "node": _number(0, MAX_NODES - 1),
    "interleave": _nodes,
    "block": _nodes,
    "huge_pages": _flag,
    "align": _alignment,
    "colours": _list(1 << MAX_COLOUR_BITS, 1 << MAX_COLOUR_BITS),
}
_TOP: dict[str, Parser] = {
    "version": _number(1, VERSION),
    "variable": _rules,
    "threads": _threads,
    "colours": _colours,
    "builds": _builds,
}
