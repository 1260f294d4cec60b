"""Writes a plan as TOML that is meant to be read and edited."""

import json
import textwrap
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from whymiss.placement.plan.description import VERSION, Call, Plan, Rule
from whymiss.text import printable

_WIDTH = 100


class Remarks(NamedTuple):
    heading: list[str]
    threads: str
    rules: list[str]  # why each is there
    calls: Mapping[Call, str]  # where each is in the source


def format_plan(plan: Plan, remarks: Remarks) -> str:
    heading = [f"# {printable(line)}" for line in remarks.heading]
    tables = [[*heading, f"version = {VERSION}"]]
    if plan.threads:
        tables.append([*_comment(remarks.threads), "[threads]", *_keys(plan.threads._asdict())])
    for rule, reason in zip(plan.rules, remarks.rules, strict=True):
        keys = _keys(rule._asdict() | {"stacks": None, "at": rule.at and "{}:{}".format(*rule.at)})
        tables.append([*_comment(reason), "[[variable]]", *keys, *_stacks(rule, remarks.calls)])
    if plan.builds:
        remark = _comment(
            "The stacks hold for these builds. In others, variables are found by name."
        )
        builds = {_value(name): build for name, build in plan.builds.items()}
        tables.append([*remark, "[builds]", *_keys(builds)])
    return "\n\n".join(map("\n".join, tables)) + "\n"


def _comment(text: str) -> list[str]:
    return textwrap.wrap(printable(text), _WIDTH, initial_indent="# ", subsequent_indent="# ")


def _keys(table: Mapping[str, object]) -> list[str]:
    return [f"{key} = {_value(value)}" for key, value in table.items() if value is not None]


def _stacks(rule: Rule, places: Mapping[Call, str]) -> Iterator[str]:
    if not rule.stacks:
        return
    yield "stacks = ["
    for stack in rule.stacks:
        yield "    ["
        for call in stack:
            spelled = _value(f"{call.module}+{call.address:#x}")
            yield f"        {spelled},  # {printable(places.get(call, ''))}"
        yield "    ],"
    yield "]"


def _value(value: object) -> str:
    """JSON's strings, numbers and arrays are TOML's too, but for the one character DEL."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
