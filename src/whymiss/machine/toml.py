"""Reads machine files."""

import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from whymiss.errors import WhymissError
from whymiss.machine.checks import problems
from whymiss.machine.description import Machine
from whymiss.machine.units import parse_bandwidth, parse_size

Table = dict[str, Any]

MAX_FILE_BYTES = 1 << 20
_QUANTITIES: dict[str, Callable[[str], float]] = {
    "size": parse_size,
    "line": parse_size,
    "page_size": parse_size,
    "bandwidth": parse_bandwidth,
    "remote_bandwidth": parse_bandwidth,
}


def read_machine(path: Path) -> Machine:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise WhymissError(f"Cannot read {path}: {error.strerror}; name a machine file.") from None
    try:
        if len(data) > MAX_FILE_BYTES:
            raise ValueError("it is larger than 1 MiB; name a TOML machine file")
        return build_machine({"name": path.stem} | _parse(data))
    except ValueError as error:
        raise WhymissError(f"Bad machine file {path}: {error}.") from None


def _parse(data: bytes) -> Table:
    try:
        return tomllib.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8 text; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is not valid TOML; correct this: {error}") from None


def build_machine(document: Table) -> Machine:
    """Raises ValueError with a cause and a remedy."""
    fields = {"nodes": 1, "cores_per_node": 1} | _with_numbers(document)
    memory = fields.get("memory")
    if isinstance(memory, dict):
        fields["memory"] = memory = _with_numbers(memory)
        if fields["nodes"] == 1:
            _default_to(memory, "remote_latency", "latency")
            _default_to(memory, "remote_bandwidth", "bandwidth")
    fields["caches"], fields["tlbs"] = _levels(fields, "cache"), _levels(fields, "tlb")
    for cache in fields["caches"]:
        _default_to(cache, "store_latency", "latency")
    try:
        machine = msgspec.convert(fields, Machine)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None
    for problem in problems(machine):
        raise ValueError(problem)
    return machine


def _levels(fields: Table, key: str) -> list[Table]:
    tables = fields.pop(key, [])
    if f"{key}s" in fields or not (
        isinstance(tables, list) and all(isinstance(table, dict) for table in tables)
    ):
        raise ValueError(f"its {key}s are not an array of tables; start each with [[{key}]]")
    return [_with_numbers(table) for table in tables]


def _with_numbers(table: Table) -> Table:
    converted = dict(table)
    for key, value in table.items():
        if key in _QUANTITIES and isinstance(value, str):
            try:
                converted[key] = _QUANTITIES[key](value)
            except ValueError as wanted:
                raise ValueError(f"{key} is {value!r:.60}; write {wanted}") from None
    return converted


def _default_to(table: Table, key: str, other: str) -> None:
    if other in table:
        table.setdefault(key, table[other])
