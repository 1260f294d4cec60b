"""The rules of one entry of .eh_frame (DWARF 5, section 6.4, and the LSB's "Exception Frames")."""

from enum import Enum, auto
from typing import Any, NamedTuple

from whymiss.symbols.dwarf.cursor import Cursor

# Opcodes. The first three keep an operand in their low six bits.
ADVANCE_LOC, OFFSET, RESTORE = 0x40, 0x80, 0xC0
NOP, _, ADVANCE_LOC1, ADVANCE_LOC2, ADVANCE_LOC4, OFFSET_EXTENDED, RESTORE_EXTENDED = range(7)
UNDEFINED, SAME_VALUE, REGISTER, REMEMBER_STATE, RESTORE_STATE = range(0x07, 0x0C)
DEF_CFA, DEF_CFA_REGISTER, DEF_CFA_OFFSET, DEF_CFA_EXPRESSION, EXPRESSION = range(0x0C, 0x11)
OFFSET_EXTENDED_SF, DEF_CFA_SF, DEF_CFA_OFFSET_SF = range(0x11, 0x14)
VAL_OFFSET, VAL_OFFSET_SF, VAL_EXPRESSION = range(0x14, 0x17)
GNU_ARGS_SIZE = 0x2E

ADVANCE_SIZES = {ADVANCE_LOC1: 1, ADVANCE_LOC2: 2, ADVANCE_LOC4: 4}
POINTER_SIZES = {0: 8, 2: 2, 3: 4, 4: 8}  # by the low three bits of a pointer's encoding
HEADER_SIZE = 8  # a record's length, and the distance to its CIE


class Cfa(NamedTuple):
    """A register plus an offset, or else an expression."""

    reg: int = -1
    offset: int = 0
    expr: tuple[int, ...] | None = None


class Saved(Enum):
    AT_OFFSET = auto()  # from the CFA
    AT_EXPRESSION = auto()
    ELSEWHERE = auto()  # or nowhere


class RegisterRule(NamedTuple):
    how: Saved
    arg: int | bytes | None = None


Rules = dict[Any, Any]  # a Cfa by "cfa", and by its number the rule of each register that changed


class Table(NamedTuple):
    size: int  # of the function
    offsets: list[int]  # from which each row holds
    rows: list[Rules]


def decode(common: bytes, entry: bytes) -> Table:
    """From a CIE and an FDE. Raises ValueError if they are damaged."""
    try:
        return _Reader(Cursor(common, HEADER_SIZE)).read(Cursor(entry, HEADER_SIZE))
    except LookupError as error:
        raise ValueError("a damaged unwind entry") from error


class _Reader:
    def __init__(self, common: Cursor) -> None:
        common.skip(1)  # the version
        augmentation = common.string()
        self._code_factor, self._data_factor = common.uleb(), common.sleb()
        common.uleb()  # the column of the return address; in version 1 a byte, which reads the same
        self._is_augmented = augmentation.startswith("z")
        self._pointer_size = 8
        data = Cursor(_block(common) if self._is_augmented else b"")
        for letter in augmentation:
            if letter in "LPR":
                encoding = data.byte()
            if letter == "P":
                data.skip(POINTER_SIZES[encoding & 7])
            elif letter == "R":
                self._pointer_size = POINTER_SIZES[encoding & 7]
        self._offsets = [0]
        self._rows: list[Rules] = [{"cfa": Cfa()}]
        self._remembered: list[Rules] = []
        self._initial: Rules = {}
        self._run(common)
        self._initial = dict(self._rows[-1])

    def read(self, entry: Cursor) -> Table:
        entry.skip(self._pointer_size)  # the function's start
        size = entry.fixed(self._pointer_size)
        if self._is_augmented:
            _block(entry)
        self._run(entry)
        return Table(size, self._offsets, self._rows)

    def _run(self, program: Cursor) -> None:
        while program.at < program.size:
            opcode, rules = program.byte(), self._rows[-1]
            if opcode >= RESTORE:
                self._restore(opcode - RESTORE)
            elif opcode >= OFFSET:
                rules[opcode - OFFSET] = self._at_offset(program.uleb())
            elif opcode >= ADVANCE_LOC:
                self._advance(opcode - ADVANCE_LOC)
            elif opcode in ADVANCE_SIZES:
                self._advance(program.fixed(ADVANCE_SIZES[opcode]))
            elif opcode == REMEMBER_STATE:
                self._remembered.append(dict(rules))
            elif opcode == RESTORE_STATE:
                self._rows[-1] = self._remembered.pop()
            elif opcode == GNU_ARGS_SIZE:
                program.uleb()
            elif DEF_CFA <= opcode < EXPRESSION or opcode in (DEF_CFA_SF, DEF_CFA_OFFSET_SF):
                rules["cfa"] = self._cfa(opcode, rules["cfa"], program)
            elif opcode != NOP:
                self._set_register(opcode, program.uleb(), program)

    def _advance(self, distance: int) -> None:
        self._offsets.append(self._offsets[-1] + distance * self._code_factor)
        self._rows.append(dict(self._rows[-1]))

    def _restore(self, register: int) -> None:
        self._rows[-1].pop(register, None)
        if register in self._initial:
            self._rows[-1][register] = self._initial[register]

    def _at_offset(self, factored: int) -> RegisterRule:
        return RegisterRule(Saved.AT_OFFSET, factored * self._data_factor)

    def _cfa(self, opcode: int, old: Cfa, program: Cursor) -> Cfa:
        if opcode == DEF_CFA_EXPRESSION:
            return old._replace(expr=tuple(_block(program)))
        register = old.reg if opcode in (DEF_CFA_OFFSET, DEF_CFA_OFFSET_SF) else program.uleb()
        if opcode in (DEF_CFA_SF, DEF_CFA_OFFSET_SF):
            return Cfa(register, program.sleb() * self._data_factor)
        return Cfa(register, old.offset if opcode == DEF_CFA_REGISTER else program.uleb())

    def _set_register(self, opcode: int, register: int, program: Cursor) -> None:
        rules = self._rows[-1]
        if opcode == OFFSET_EXTENDED:
            rules[register] = self._at_offset(program.uleb())
        elif opcode == OFFSET_EXTENDED_SF:
            rules[register] = self._at_offset(program.sleb())
        elif opcode == EXPRESSION:
            rules[register] = RegisterRule(Saved.AT_EXPRESSION, _block(program))
        elif opcode == RESTORE_EXTENDED:
            self._restore(register)
        elif opcode == SAME_VALUE:
            rules.pop(register, None)
        else:
            rules[register] = RegisterRule(Saved.ELSEWHERE)
            if opcode == VAL_EXPRESSION:
                _block(program)
            elif opcode in (REGISTER, VAL_OFFSET, VAL_OFFSET_SF):
                program.uleb()
            elif opcode != UNDEFINED:
                raise ValueError(f"unwind opcode {opcode:#x}")


def _block(cursor: Cursor) -> bytes:
    return cursor.take(min(cursor.uleb(), cursor.size + 1))
