"""The conventions of translated code, and the sequences that join its blocks.

Two registers are taken from the program for good: one holds the ring's cursor, the other is
scratch. The program's values for them live in the thread's context, behind gs.
"""

from functools import cache
from struct import Struct

from iced_x86 import Code, Register, Register_, RegisterExt

from whymiss.capture.layout import ARENA, TABLE_OFFSET, Context, Gate, Reason
from whymiss.capture.x86 import assembler as asm
from whymiss.capture.x86.assembler import Memory
from whymiss.events.records import RECORD_SIZE, TAG_OFFSET, Kind, tag

CURSOR, SCRATCH = Register.R10, Register.R11
RCX, RSP = Register.RCX, Register.RSP
_GATE = Struct("".join(field[1]._type_ for field in Gate._fields_))
GATE_SIZE = _GATE.size
NO_DISPLACEMENT = asm.displacement(0)


def in_context(offset: int) -> Memory:
    return Memory(displacement=offset, segment=Register.GS)


@cache
def spill_slot(register: Register_) -> Memory:
    return in_context(Context.registers.offset + 8 * RegisterExt.number(register))


LIMIT = in_context(Context.limit.offset)
TARGET = in_context(Context.target.offset)
PARKED_CURSOR = in_context(Context.cursor.offset)
LOOP_END = in_context(Context.loop_end.offset)
COMPUTED = in_context(Context.computed.offset)

_STORE_STACK_POINTER = asm.store(Memory(CURSOR), RSP)
_STORE_TAG = asm.store_immediate_32(Memory(CURSOR, TAG_OFFSET), 0)[:-4]
_ADVANCE = asm.add(CURSOR, RECORD_SIZE)
# jrcxz is the only test that keeps the flags, so rcx waits in the scratch register meanwhile.
BORROW_RCX, RETURN_RCX = asm.move(SCRATCH, RCX), asm.move(RCX, SCRATCH)


def _jump_unless_rcx_is_zero(return_rcx: bytes) -> tuple[bytes, bytes]:
    """The code before and after the jump's displacement."""
    test = asm.skip_if_rcx_is_zero(return_rcx + asm.JUMP + NO_DISPLACEMENT)
    return test.removesuffix(NO_DISPLACEMENT), return_rcx


_ENTER = asm.jump_through(in_context(Context.enter.offset))
_ENTER_WITH_GATE = asm.load_relative_address(SCRATCH, len(_ENTER)) + _ENTER
GATE_OFFSET = len(_ENTER_WITH_GATE)
RUNTIME_CALL_SIZE = GATE_OFFSET + GATE_SIZE


def call_runtime(
    reason: Reason, pc: int, argument: int = 0, resume: int = RUNTIME_CALL_SIZE
) -> bytes:
    """`resume` counts from the start of this code. By default the runtime returns to its end."""
    return _ENTER_WITH_GATE + _GATE.pack(pc, resume - GATE_OFFSET, reason, argument)


class Test:
    """A conditional jump whose displacement is to go between `before` and `after`."""

    def __init__(self, before: bytes, after: bytes = b"") -> None:
        self.before, self.after = before, after


class LimitCheck(Test):
    """Jumps when the cursor has reached the limit."""

    def __init__(self, prelude: bytes, read_limit: bytes, rest: bytes, after: bytes = b"") -> None:
        super().__init__(prelude + read_limit + rest, after)
        self.limit_field = len(prelude + read_limit) - asm.DISPLACEMENT_SIZE


QUICK_LIMIT_CHECK = LimitCheck(b"", asm.compare(CURSOR, LIMIT), asm.near_opcode(Code.JGE_REL32_64))

TEST_RCX, _AFTER_TEST = _jump_unless_rcx_is_zero(RETURN_RCX)
FLAGLESS_LIMIT_CHECK = LimitCheck(
    BORROW_RCX,
    asm.load(RCX, LIMIT),
    # ~(~limit + cursor + 1) is limit - cursor - 1, whose top byte is zero while there is room.
    asm.invert(RCX)
    + asm.load_address(RCX, Memory(RCX, 1, CURSOR))
    + asm.invert(RCX)
    + asm.top_byte(RCX)
    + TEST_RCX,
    _AFTER_TEST,
)


def dispatch_target(table: int) -> bytes:
    """The table's address over 8 has 16 zero bits at its end, which become the index."""
    return (
        asm.move_immediate(SCRATCH, (ARENA + table) // 8)
        + asm.load_low_16(SCRATCH, TARGET)
        + asm.jump_through(Memory(index=SCRATCH, scale=8))
    )


DISPATCH_TARGET = dispatch_target(TABLE_OFFSET)
SET_TARGET = asm.store(TARGET, SCRATCH)

_SPILL_RCX = asm.store(spill_slot(RCX), RCX)
_ADD_TARGET = asm.load(SCRATCH, TARGET) + asm.load_address(RCX, Memory(RCX, index=SCRATCH))
_TEST_GUARD, _AFTER_GUARD = _jump_unless_rcx_is_zero(asm.load(RCX, spill_slot(RCX)))


def guard(pc: int) -> Test:
    """Jumps unless the indirect branch being dispatched is to `pc`."""
    return Test(_SPILL_RCX + asm.move_immediate(RCX, -pc) + _ADD_TARGET + _TEST_GUARD, _AFTER_GUARD)


def verify(address: int, expected: bytes) -> Test:
    """Jumps unless memory still holds these one or four bytes."""
    negated = -int.from_bytes(expected, "little") % 2**32
    signed = negated - (negated >> 31 << 32)
    difference = (
        asm.move_immediate(RCX, address)
        + asm.load_unsigned(RCX, Memory(RCX), len(expected))
        + asm.from_memory(Code.LEA_R32_M, Register.ECX, Memory(RCX, signed))
    )
    return Test(BORROW_RCX + difference + TEST_RCX, _AFTER_TEST)


def enter_function(number: int) -> bytes:
    return (
        _STORE_STACK_POINTER + _STORE_TAG + tag(Kind.ENTER, number).to_bytes(4, "little") + _ADVANCE
    )


def plan_records(count: int) -> bytes:
    """Sets how many records a loop writes before WHILE_RECORDING lets it go."""
    return asm.load_address(SCRATCH, Memory(CURSOR, count * RECORD_SIZE)) + asm.store(
        LOOP_END, SCRATCH
    )


WHILE_RECORDING = Test(asm.compare(CURSOR, LOOP_END) + asm.near_opcode(Code.JB_REL32_64))


def begin_repeat(accesses: int) -> bytes:
    value = asm.move_immediate(SCRATCH, 0) + asm.store(Memory(CURSOR), SCRATCH)
    return value + _STORE_TAG + tag(Kind.REPEAT, accesses).to_bytes(4, "little") + _ADVANCE


def count_repeat(accesses: int) -> bytes:
    """The record is right after each iteration, so the loop can be left in any way.

    The limit comes nearer as if the accesses had been recorded. So a chunk stands for about as many
    accesses as ever, and the program cannot run far ahead of the simulator.
    """
    count = asm.add_to_memory(Memory(CURSOR, -RECORD_SIZE), accesses)
    return count + asm.add_to_memory(LIMIT, -accesses * RECORD_SIZE)


def count_computing(cycles: int) -> bytes:
    return asm.load(SCRATCH, COMPUTED) + asm.add(SCRATCH, cycles) + asm.store(COMPUTED, SCRATCH)


def watch_return(size: int) -> tuple[bytes, bytes]:
    """The code before and after a return of this size. It skips a return that is watched."""
    before = (
        BORROW_RCX
        + asm.load(RCX, in_context(Context.minus_watched_sp.offset))
        + asm.load_address(RCX, Memory(RSP, index=RCX))
        + asm.short_branch(Code.JRCXZ_REL8_64, len(RETURN_RCX) + size)
        + RETURN_RCX
    )
    return before, RETURN_RCX
