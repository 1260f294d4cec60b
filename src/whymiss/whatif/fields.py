"""Deals a struct's fields out to smaller structs, laid out as a C compiler would."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from whymiss.advise.changes import Change
from whymiss.spelling import hint, matching
from whymiss.symbols.fields import DEEPEST
from whymiss.symbols.naming import Type

WIDEST_SCALAR = 16


class Field(NamedTuple):
    path: str  # with dots, in any language
    offset: int
    size: int
    alignment: int


class Part(NamedTuple):
    """An array that holds some bytes of each element."""

    stride: int
    fields: list[tuple[int, int, int]]  # the old offset, the size and the new offset of each


def whole(size: int) -> list[Part]:
    return [Part(size, [(0, size, 0)])]


def to_arrays(element: Type) -> list[Part]:
    """An array for each member, or set of members that overlap."""
    return [_pack([group]) for group in _overlapping(_fields(element, opened=set()))]


def split(element: Type, change: Change) -> list[Part]:
    """The hot part, then the cold one."""
    known = list(_paths(element))
    hot: set[str] = set()
    for name in change.options["hot"]:
        # An array is kept whole, whatever is named inside it.
        path = name.replace("%", ".").split("[")[0].split("(")[0]
        if not (found := matching(path, known)):
            raise change.refusal(f"{element.name} has no field {name!r}; {hint(path, known)}")
        hot.update(found)
    opened = {path for path in known if any(name.startswith(f"{path}.") for name in hot)}
    groups = _overlapping(_fields(element, opened))
    is_hot = [any(field.path in hot or _is_within(field, hot) for field in g) for g in groups]
    if all(is_hot):
        raise change.refusal(f"that leaves {element.name} no cold field; name fewer.")
    return [
        _pack([group for group, heat in zip(groups, is_hot, strict=True) if heat == wanted])
        for wanted in (True, False)
    ]


def _is_within(field: Field, paths: set[str]) -> bool:
    return any(field.path.startswith(f"{path}.") for path in paths)


def _paths(record: Type, prefix: str = "") -> Iterator[str]:
    for member in record.visible_members if prefix.count(".") < DEEPEST else ():
        if member.name:
            yield prefix + member.name
            yield from _paths(member.type, f"{prefix}{member.name}.")


def _fields(record: Type, opened: set[str], prefix: str = "", start: int = 0) -> list[Field]:
    """Its members in order, with those of the `opened` ones in their place."""
    fields = []
    for member in record.visible_members:
        path, offset = prefix + member.name, start + member.offset
        if path in opened:
            fields += _fields(member.type, opened, f"{path}.", offset)
        elif member.size:
            # A packed struct shows in an offset or a size that the type's alignment forbids.
            bits = _alignment(member.type) | offset | member.size
            fields.append(Field(path, offset, member.size, bits & -bits))
    return sorted(fields, key=lambda field: field.offset)


def _alignment(type: Type, depth: int = 0) -> int:
    element = type.element
    members = element.visible_members if depth < DEEPEST else ()
    bits = element.size | WIDEST_SCALAR
    return max((_alignment(member.type, depth + 1) for member in members), default=bits & -bits)


def _overlapping(fields: list[Field]) -> list[list[Field]]:
    """Members of a union, and bit-fields in one byte, cannot be parted."""
    groups: list[list[Field]] = []
    end = 0
    for field in fields:
        if field.offset >= end:
            groups.append([])
        groups[-1].append(field)
        end = max(end, field.offset + field.size)
    return groups


def _pack(groups: Sequence[list[Field]]) -> Part:
    fields, end, widest = [], 0, 1
    for group in groups:
        start = group[0].offset
        size = max(field.offset + field.size for field in group) - start
        alignment = max(field.alignment for field in group)
        end += -end % alignment
        fields.append((start, size, end))
        end, widest = end + size, max(widest, alignment)
    return Part(end + -end % widest, fields)
