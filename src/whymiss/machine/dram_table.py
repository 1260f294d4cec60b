"""The [dram] table of a machine file, which names what it can and spells out the rest."""

from collections.abc import Mapping
from typing import Any

from msgspec import to_builtins

from whymiss.machine.dram import MAX_CHANNELS, Dram
from whymiss.machine.dram_catalogue import (
    DEFAULT_DEVICE,
    DEFAULT_RANKS,
    DEVICES,
    MAPS,
    generic_dram,
    parse_mask,
    spell_mask,
)
from whymiss.machine.units import parse_size

Table = dict[str, Any]

_MASK_KEYS = "channel", "rank", "bank_group", "bank"
_RANKS = 1, 2, 4, 8


def expand(short: Table) -> Table:
    """All the fields of a Dram. Raises ValueError; what is left wrong is for msgspec to find."""
    table = dict(short)
    device = table["device"] = _known(table.get("device", DEFAULT_DEVICE), DEVICES, "device")
    for key in "timing", "power":
        if isinstance(changes := table.get(key, {}), dict):
            table[key] = to_builtins(getattr(DEVICES[device], key)) | changes
    if "map" not in table:
        channels, ranks = table.setdefault("channels", 1), table.pop("ranks", DEFAULT_RANKS)
        if type(channels) is not int or not 1 <= channels <= MAX_CHANNELS:
            raise ValueError(f"dram: channels has a wrong value; make it 1 to {MAX_CHANNELS}")
        if type(ranks) is not int or ranks not in _RANKS:
            raise ValueError("dram: ranks has a wrong value; make it 1, 2, 4 or 8")
        return table | {"map": to_builtins(generic_dram(device, channels, ranks).map)}
    if "ranks" in table:
        raise ValueError("dram has both ranks and a map, whose masks tell the ranks; remove one")
    if isinstance(table["map"], dict):
        table["map"] = _with_masks(table["map"])
    else:
        table["map"] = to_builtins(MAPS[_known(table["map"], MAPS, "map")])
    table.setdefault("channels", min(1 << len(table["map"].get("channel", ())), MAX_CHANNELS))
    return table


def shorten(dram: Dram) -> Table:
    """What `expand` turns into the same."""
    table: Table = to_builtins(dram)
    for key in "timing", "power":
        usual = to_builtins(getattr(DEVICES[dram.device], key))
        table[key] = {name: value for name, value in table[key].items() if value != usual[name]}
    if (name := map_name(dram)) in MAPS:
        table["map"] = name
    elif name == "generic":
        table["map"], table["ranks"] = None, dram.ranks
    else:
        table["map"] |= {key: list(map(spell_mask, table["map"][key])) for key in _MASK_KEYS}
    return {key: value for key, value in table.items() if value}


def map_name(dram: Dram) -> str:
    maps = {**MAPS}
    if dram.ranks in _RANKS:
        maps["generic"] = generic_dram(dram.device, dram.channels, dram.ranks).map
    return next((name for name, known in maps.items() if known == dram.map), "custom")


def summary(dram: Dram, is_assumed: bool) -> Table:
    """As profiles keep it, and reports tell it."""
    return {
        "device": dram.device,
        "assumed": is_assumed,
        "address_map": map_name(dram),
        "channels": dram.channels,
        "ranks": dram.ranks,
        "banks": dram.banks,
    }


def _known(name: object, choices: Mapping[str, object], what: str) -> str:
    typed = "-".join(str(name).lower().replace("_", " ").replace("-", " ").split())
    for choice in choices:
        if choice.lower() == typed:
            return choice
    raise ValueError(f"dram has the unknown {what} {name!r:.60}; choose from {', '.join(choices)}")


def _with_masks(address_map: Table) -> Table:
    converted = dict(address_map)
    for key, value in address_map.items():
        try:
            if key == "offset" and isinstance(value, str):
                converted[key] = parse_size(value)
            elif key in _MASK_KEYS:
                if not isinstance(value, list):
                    raise ValueError('an array of masks, such as ["14^18", "15^19"]')
                converted[key] = [parse_mask(str(mask)) for mask in value]
        except ValueError as wanted:
            raise ValueError(f"dram: map: {key} is {value!r:.60}; write {wanted}") from None
    return converted
