"""Which member of a struct an instruction touched."""

import math
from collections.abc import Iterator
from itertools import takewhile

from whymiss.events.objects import Offsets
from whymiss.symbols.datatypes import Kind, Type
from whymiss.symbols.paths import ELEMENT, spell

MOST_JOINED = 4  # members in the name for an access that spans several
Steps = tuple[str, ...]


def field_name(element: Type, offsets: Offsets, size: int, language: str) -> str | None:
    """For data that is one `element` or an array of them. None if no member can be told."""
    if element.kind != Kind.RECORD or not element.size or offsets.low < 0:
        return None
    touched = list(dict.fromkeys(_touched(element, offsets, size)))
    if not touched:
        return None
    agreeing = takewhile(lambda column: len(set(column)) == 1, zip(*touched, strict=False))
    if shared := tuple(column[0] for column in agreeing):
        return _spell(shared, language)
    outermost = list(dict.fromkeys(steps[:1] for steps in touched))
    in_one_place = offsets.step % element.size == 0
    if in_one_place and all(outermost) and len(outermost) <= MOST_JOINED:
        return "+".join(_spell(steps, language) for steps in outermost)
    return None


def _spell(steps: Steps, language: str) -> str:
    while steps[-1:] == (ELEMENT,):
        steps = steps[:-1]
    return spell(steps, language)


def _touched(type: Type, offsets: Offsets, size: int) -> Iterator[Steps]:
    """The innermost members that the accesses overlap, in an array of `type`."""
    low, high, step = offsets
    if type.kind != Kind.RECORD or not type.size:
        yield ()
        return
    if not _has_flexible_array(type):
        start = low - low % type.size
        low, high = low - start, high - start
        if high >= type.size:  # several elements: fold them into one
            step = math.gcd(step, type.size)
            low %= step
            high = low + type.size - step
    for member in type.members:
        flexible = member.type.kind == Kind.ARRAY and not member.size
        last = high if flexible else min(high, member.offset + member.size - 1)
        first = max(low, member.offset - size + 1)
        if step:
            first, last = first + (low - first) % step, last - (last - low) % step
        if first > last or (not member.size and not flexible):
            continue
        name: Steps = (member.name,) if member.name else ()
        if member.type.kind == Kind.ARRAY:
            name += (ELEMENT,) if name else ()
        if first < member.offset:  # an access that starts before the member
            inside, width = Offsets(0, 0, 0), first + size - member.offset
            yield from (name + steps for steps in _touched(member.type.element, inside, width))
            first += step or last - first + 1
        if first <= last:
            inside = Offsets(first - member.offset, last - member.offset, step)
            yield from (name + steps for steps in _touched(member.type.element, inside, size))


def _has_flexible_array(type: Type) -> bool:
    last = type.members[-1] if type.members else None
    return bool(last and last.type.kind == Kind.ARRAY and not last.size)
