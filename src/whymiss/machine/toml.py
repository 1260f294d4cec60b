"""Reads and writes TOML machine files."""

import json
import pkgutil
import re
import tomllib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, get_args

import msgspec

from whymiss.machine import dram_table
from whymiss.machine.checks import problems
from whymiss.machine.description import Cache, Core, Machine, Memory, Prefetcher, Tlb, Walk
from whymiss.machine.dram import AddressMap, Dram, Power, Timing
from whymiss.machine.units import parse_bandwidth, parse_size, spell_bandwidth, spell_size

Table = dict[str, Any]

_QUANTITIES: dict[str, Callable[[str], float]] = {
    "size": parse_size,
    "footprint": parse_size,
    "line": parse_size,
    "page_size": parse_size,
    "bandwidth": parse_bandwidth,
    "remote_bandwidth": parse_bandwidth,
}
_TABLES: dict[str, type[msgspec.Struct]] = {
    "core": Core,
    "cache": Cache,
    "prefetcher": Prefetcher,
    "tlb": Tlb,
    "walk": Walk,
    "memory": Memory,
}
_DRAM_TABLES: dict[str, type[msgspec.Struct]] = {
    "dram": Dram,
    "map": AddressMap,
    "timing": Timing,
    "power": Power,
}
_DEFAULTS = {"nodes": 1, "cores_per_node": 1, "huge_pages": "madvise"}
_ARRAYS = ("cache", "prefetcher", "tlb", "walk")  # singular in a file, plural in a Machine
_CHOICES = Cache.__annotations__ | Memory.__annotations__ | Machine.__annotations__
_TYPE_NAMES = {
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "str": "a quoted string",
    "array": "an array",
    "object": "a table",
}


def parse_toml(data: bytes, name: str) -> Machine:
    """Raises ValueError with a cause and a remedy."""
    document = _parse(data)
    if "inventory" in document:
        raise ValueError("it has an inventory, which only hwloc files give; remove it")
    machine = build_machine({"name": name} | document)
    for number, prefetcher in enumerate(machine.prefetchers, 1):
        if prefetcher.kind not in (kinds := prefetcher_kinds()):
            raise ValueError(
                f"prefetcher {number} is of the unknown kind {prefetcher.kind!r:.60}; "
                f"choose from {', '.join(kinds)}"
            )
    return machine


def prefetcher_kinds() -> list[str]:
    """One for each policy of the simulator, which is too slow to import just for their names."""
    policies = pkgutil.iter_modules([str(Path(__file__).parents[1] / "simulate/prefetch/policies")])
    return [each.name.replace("_", "-") for each in policies if not each.name.startswith("_")]


def format_toml(machine: Machine) -> str:
    """What `parse_toml` reads back as the same machine, less any inventory."""
    fields = msgspec.to_builtins(machine)
    del fields["inventory"], fields["dram"]
    tables = []
    for key in _TABLES:
        if key in _ARRAYS:
            tables += [[f"[[{key}]]", *_assignments(each)] for each in fields.pop(f"{key}s")]
        else:
            tables.append([f"[{key}]", *_assignments(fields.pop(key))])
    if machine.dram:
        dram = dram_table.shorten(machine.dram)
        inner = {key: dram.pop(key) for key in _DRAM_TABLES if isinstance(dram.get(key), dict)}
        tables.append(["[dram]", *_assignments(dram)])
        tables += [[f"[dram.{key}]", *_assignments(table)] for key, table in inner.items()]
    return "\n\n".join(map("\n".join, [list(_assignments(fields)), *tables])) + "\n"


def _assignments(table: Table) -> Iterator[str]:
    for key, value in table.items():
        if value is None:
            continue
        if key in _QUANTITIES and key != "line":
            value = spell_bandwidth(value) if key.endswith("bandwidth") else spell_size(value)
        # JSON's strings, numbers and arrays are TOML's too, but for the one character DEL.
        text = json.dumps(value, ensure_ascii=False, indent=4).replace("\x7f", "\\u007f")
        yield f"{key} = {text}"


def _parse(data: bytes) -> Table:
    try:
        return tomllib.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8 text; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is not valid TOML; correct this: {error}") from None


def build_machine(document: Table) -> Machine:
    """Raises ValueError with a cause and a remedy."""
    fields: Table = _DEFAULTS | _with_numbers(document)
    memory = fields.get("memory")
    if isinstance(memory, dict):
        fields["memory"] = memory = _with_numbers(memory)
        if fields["nodes"] == 1:
            _default_to(memory, "remote_latency", "latency")
            _default_to(memory, "remote_bandwidth", "bandwidth")
    if isinstance(core := fields.get("core"), dict):
        fields["core"] = _with_numbers(core)
    if isinstance(dram := fields.get("dram"), dict):
        fields["dram"] = dram_table.expand(dram)
    for key in _ARRAYS:
        fields[f"{key}s"] = _array(fields, key)
    for cache in fields["caches"]:
        _default_to(cache, "store_latency", "latency")
    for prefetcher in fields["prefetchers"]:
        if isinstance(kind := prefetcher.get("kind"), str):
            prefetcher["kind"] = "-".join(kind.lower().replace("_", " ").split())
    try:
        machine = msgspec.convert(fields, Machine)
    except msgspec.ValidationError as error:
        raise ValueError(_explain(error)) from None
    for problem in problems(machine):
        raise ValueError(problem)
    return machine


def _explain(error: msgspec.ValidationError) -> str:
    """Puts "Expected `int` >= 1 - at `$.caches[0].ways`" in the file's own terms."""
    problem, _, path = str(error).partition(" - at `$.")
    place = re.sub(r"s\[(\d+)]", lambda index: f" {int(index[1]) + 1}", path.rstrip("`"))
    place = place.replace(".", ": ") or "the top level"
    key = problem.partition("`")[2].removesuffix("`")
    if problem.startswith("Object missing"):
        return f"{place} has no {key}; add it"
    if problem.startswith("Object contains unknown"):
        table = _DRAM_TABLES.get(place.split()[-1]) or _TABLES.get(place.split()[0], Machine)
        keys = ", ".join(table.__struct_fields__).replace("channels", "channels, ranks")
        keys = re.sub(rf"\b({'|'.join(_ARRAYS)})s\b", r"\1", keys).removesuffix(", inventory")
        return f"{place} has the unknown key {key!r:.60}; use only {keys}"
    if problem.startswith("Invalid enum"):
        choices = get_args(_CHOICES[place.split()[-1]])
        return f"{place} has an unknown value; choose from {', '.join(choices)}"
    wanted = problem.removeprefix("Expected ").partition(", got")[0].replace("`", "")
    wanted = wanted.removesuffix(" | null")
    for term, words in _TYPE_NAMES.items():
        wanted = wanted.replace(term, words)
    return f"{place} has a wrong value; make it {wanted}"


def _array(fields: Table, key: str) -> list[Table]:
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
