"""The names of tags and attributes, and the forms in which values are stored (DWARF 5, 7.5)."""

import sys
from collections.abc import Mapping
from functools import cache

from elftools.dwarf.enums import ENUM_DW_AT, ENUM_DW_FORM, ENUM_DW_TAG

from whymiss.symbols.dwarf.cursor import VARIABLE_ENCODINGS

ADDRESS_SIZE = 8
RECORD_TAGS = ("structure_type", "class_type", "union_type")


def short_names(constants: Mapping[str, object]) -> dict[int, str]:
    """{0x0B: "byte_size"} from {"DW_AT_byte_size": 0x0B}."""
    return {
        code: sys.intern(name.split("_", 2)[2])
        for name, code in constants.items()
        if isinstance(code, int)
    }


TAGS = short_names(ENUM_DW_TAG)
ATTRIBUTES = short_names(ENUM_DW_AT)
FORMS = short_names(ENUM_DW_FORM)
FORM_CODES = {name: code for code, name in FORMS.items()}


@cache
def encodings(version: int, offset_size: int) -> dict[str, int]:
    """Of each form, for Cursor.value."""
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
    sizes = {form: size for size, forms in forms_by_size for form in forms.split()}
    return sizes | VARIABLE_ENCODINGS
