"""The order of a variable's bytes after its changes.

However they are given, they apply in one order: transpose, split, pad elements, pad rows. Options
always speak of the layout that was recorded.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from whymiss.advise.changes import BY_FIELD, Change, Verb
from whymiss.simulate.remap import Shuffle
from whymiss.symbols.naming import Shape, Type
from whymiss.whatif import fields
from whymiss.whatif.fields import Part

Changes = Mapping[Verb, Change]

BY_ELEMENT = Verb.TRANSPOSE, Verb.PAD_ELEMENTS, *BY_FIELD
BY_ROW = Verb.TRANSPOSE, Verb.PAD_ROWS


class Dimensions(NamedTuple):
    """Of one block."""

    rows: int
    padded_row: int  # elements from one padding to the next
    sizes: list[int]  # of its parts


@dataclass(frozen=True)
class Layout:
    skew: int = 0
    element: int = 0  # 0 if the bytes keep their order and distances
    parts: list[Part] = field(default_factory=list)
    columns: int = 0
    row_padding: int = 0
    transposes: bool = False
    sites: Sequence[int] | None = None  # the only ones that see it transposed

    @property
    def fits_in_place(self) -> bool:
        return not self.row_padding and self.parts in ([], fields.whole(self.element))

    def dimensions(self, size: int) -> Dimensions:
        if not self.element:
            return Dimensions(0, 0, [size])
        count = -(-max(size - self.skew, 1) // self.element)
        rows = (size - self.skew) // self.element // self.columns if self.columns else 0
        is_turned = self.transposes and self.sites is None and rows > 0
        padded_row = rows if is_turned else self.columns or count
        rest = self.skew + -(-count // padded_row) * self.row_padding
        sizes = [rest + count * part.stride for part in self.parts]
        return Dimensions(max(rows, 0), padded_row, sizes)

    def shuffle(self, copies: int) -> Shuffle:
        shuffle = Shuffle(self.skew, self.element, self.row_padding, copies)
        for number, part in enumerate(self.parts):
            shuffle.add_part(number, *part)
        if self.transposes:
            shuffle.transpose(self.columns, self.sites)
        return shuffle


def lay_out(changes: Changes, shape: Shape, sites: Sequence[int] | None) -> Layout:
    by_element = [changes[verb] for verb in BY_ELEMENT if verb in changes]
    by_row = [changes[verb] for verb in BY_ROW if verb in changes]
    if not by_element and not by_row:
        return Layout()
    row = _measure(by_row, "row", shape.row) if by_row else 0
    declared = shape.element.stride if shape.element else 0
    element = _measure(by_element, "element", declared) if by_element else row
    if row % element:
        raise by_row[0].refusal(
            f"a row of {row} bytes holds no whole number of {element}-byte elements; give row in "
            "bytes, not in elements."
        )
    parts = _parts(changes, shape, element)
    if padding := changes.get(Verb.PAD_ELEMENTS):
        multiple = padding.options["to"]
        parts = [part._replace(stride=part.stride + -part.stride % multiple) for part in parts]
    return Layout(
        shape.skew,
        element,
        parts,
        columns=row // element,
        row_padding=changes[Verb.PAD_ROWS].options["by"] if Verb.PAD_ROWS in changes else 0,
        transposes=Verb.TRANSPOSE in changes,
        sites=sites,
    )


def _measure(changes: list[Change], option: str, declared: int) -> int:
    given: set[int] = {size for change in changes if (size := change.options.get(option))}
    if len(given) > 1:
        raise changes[-1].refusal(f"another change gives a different {option}; give it once.")
    if not given and not declared:
        remedy = f"add {option}=BYTES" if option in changes[0].options else "build it with -g"
        raise changes[0].refusal(
            f"the debug info does not give the size of its {option}s; {remedy}."
        )
    return given.pop() if given else declared


def _parts(changes: Changes, shape: Shape, size: int) -> list[Part]:
    if change := changes.get(Verb.SPLIT):
        return fields.split(_struct(change, shape, size), change)
    if change := changes.get(Verb.TO_ARRAYS):
        return fields.to_arrays(_struct(change, shape, size))
    return fields.whole(size)


def _struct(change: Change, shape: Shape, size: int) -> Type:
    element = shape.element
    if not element or not any(member.size for member in element.visible_members):
        what = f"of {element.name}, which has no fields" if element else "of no known type"
        raise change.refusal(f"its elements are {what}; name an array of structs.")
    if element.stride != size:
        raise change.refusal(f"its elements do not have {size} bytes; leave out element.")
    return element
