"""Abbreviations, and the forms in which attribute values are stored (DWARF 5, section 7.5)."""

from collections.abc import Callable, Mapping
from functools import cache

from elftools.dwarf.enums import ENUM_DW_AT, ENUM_DW_FORM, ENUM_DW_TAG

from whymiss.symbols.dwarf.cursor import Cursor

Value = int | str | bytes


def short_names(constants: Mapping[str, object]) -> dict[int, str]:
    """{0x0B: "byte_size"} from {"DW_AT_byte_size": 0x0B}."""
    return {
        code: name.split("_", 2)[2] for name, code in constants.items() if isinstance(code, int)
    }


TAGS = short_names(ENUM_DW_TAG)
ATTRIBUTES = short_names(ENUM_DW_AT)
FORMS = short_names(ENUM_DW_FORM)

VARIABLE_FORMS: dict[str, Callable[[Cursor], Value]] = {
    **dict.fromkeys(
        ["udata", "ref_udata", "strx", "addrx", "loclistx", "rnglistx"],
        Cursor.uleb,
    ),
    **dict.fromkeys(["block", "exprloc"], lambda cursor: cursor.take(cursor.uleb())),
    "sdata": Cursor.sleb,
    "string": Cursor.string,
    "block1": lambda cursor: cursor.take(cursor.byte()),
    "block2": lambda cursor: cursor.take(cursor.unsigned(2)),
    "block4": lambda cursor: cursor.take(cursor.unsigned(4)),
}


@cache
def fixed_sizes(version: int, offset_size: int) -> dict[str, int]:
    forms_by_size = [
        (0, "flag_present implicit_const"),
        (1, "data1 ref1 strx1 addrx1 flag"),
        (2, "data2 ref2 strx2 addrx2"),
        (3, "strx3 addrx3"),
        (4, "data4 ref4 strx4 addrx4 ref_sup4"),
        (8, "data8 ref8 addr ref_sig8 ref_sup8"),
        (16, "data16"),
        (offset_size, "strp line_strp sec_offset strp_sup GNU_ref_alt GNU_strp_alt"),
        (8 if version == 2 else offset_size, "ref_addr"),
    ]
    return {form: size for size, forms in forms_by_size for form in forms.split()}


def read_value(cursor: Cursor, form: str, sizes: Mapping[str, int]) -> Value:
    size = sizes.get(form)
    return VARIABLE_FORMS[form](cursor) if size is None else cursor.unsigned(size)


class Abbreviation:
    """The shape that entries share: a tag, and the form of each attribute."""

    __slots__ = ("constants", "forms", "has_children", "steps", "tag", "tail")

    def __init__(self, cursor: Cursor, sizes: Mapping[str, int]) -> None:
        self.tag = TAGS.get(cursor.uleb(), "")
        self.has_children = bool(cursor.byte())
        self.forms: dict[str, str] = {}
        self.constants: dict[str, int] = {}
        # To pass over an entry: for each step, skip some bytes and read a value; skip the tail.
        self.steps: list[tuple[int, Callable[[Cursor], Value]]] = []
        self.tail = 0
        while True:
            code, form_code = cursor.uleb(), cursor.uleb()
            if not code:
                return
            attribute, form = ATTRIBUTES.get(code) or hex(code), FORMS[form_code]
            self.forms[attribute] = form
            if form == "implicit_const":
                self.constants[attribute] = cursor.sleb()
            elif form == "flag_present":
                self.constants[attribute] = 1
            elif form in sizes:
                self.tail += sizes[form]
            else:
                self.steps.append((self.tail, VARIABLE_FORMS[form]))
                self.tail = 0


class Abbreviations(dict[int, Abbreviation]):
    """A unit's table, read only as far as it is needed."""

    def __init__(self, cursor: Cursor, sizes: Mapping[str, int]) -> None:
        self._cursor = cursor
        self._sizes = sizes

    def __missing__(self, wanted: int) -> Abbreviation:
        while code := self._cursor.uleb():
            self[code] = Abbreviation(self._cursor, self._sizes)
            if code == wanted:
                return self[code]
        raise KeyError(wanted)
