"""Which member of a struct an instruction touched."""

import math
from collections.abc import Iterator
from functools import cache
from itertools import islice

from whymiss.events.objects import Offsets
from whymiss.symbols.datatypes import Kind, Member, Type
from whymiss.symbols.paths import ELEMENT, spell

MOST_JOINED = 4  # members in the name for an access that spans several


def field_name(element: Type, offsets: Offsets, size: int, language: str) -> str | None:
    """For data that is one `element` or an array of them. None if no member can be told."""
    if offsets.low < 0:
        return None
    steps: list[str] = []
    while element.kind == Kind.RECORD and element.size:
        offsets = _fold(offsets, element)
        touched = list(islice(_touched(element, offsets, size), MOST_JOINED + 1))
        if len(touched) != 1:
            names = [member.name for member, _, _ in touched]
            if not steps and offsets.low == offsets.high and len(names) <= MOST_JOINED:
                return "+".join(filter(None, names)) or None
            break
        [(member, first, last)] = touched
        if member.name:
            steps.append(member.name)
        if member.type.kind == Kind.ARRAY and steps:
            steps.append(ELEMENT)
        if first < 0:  # from the padding before it
            if first != last:
                break
            first, last, size = 0, 0, size + first
        element, offsets = member.type.element, Offsets(first, last, offsets.step)
    while steps[-1:] == [ELEMENT]:
        steps.pop()
    return spell(steps, language) or None


def _fold(offsets: Offsets, element: Type) -> Offsets:
    """From offsets in an array to offsets in one element."""
    low, high, step = offsets
    if element.members and _is_flexible(element.members[-1]):
        return offsets
    if low // element.size == high // element.size:
        return Offsets(low % element.size, high % element.size, step)
    step = math.gcd(step, element.size)
    return Offsets(low % step, low % step + element.size - step, step)


def _touched(record: Type, offsets: Offsets, size: int) -> Iterator[tuple[Member, int, int]]:
    """The members that the accesses overlap, with the first and last offset from each's start."""
    low, high, step = offsets
    for member in _visible_members(record):
        first = max(low, member.offset - size + 1)
        last = min(high, member.offset + member.size - 1) if member.size else high
        if step:
            first, last = first + (low - first) % step, last - (last - low) % step
        if first <= last:
            yield member, first - member.offset, last - member.offset


@cache
def _visible_members(record: Type) -> list[Member]:
    """With those of base classes and anonymous members in their place."""
    members = []
    for member in record.members:
        if not member.name and member.type.kind == Kind.RECORD:
            inner = _visible_members(member.type)
            members += [each._replace(offset=member.offset + each.offset) for each in inner]
        elif member.size or _is_flexible(member):
            members.append(member)
    return members


def _is_flexible(member: Member) -> bool:
    return member.type.kind == Kind.ARRAY and not member.size
