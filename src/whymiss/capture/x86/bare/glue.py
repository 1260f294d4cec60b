"""The conventions of bare code.

Calls and returns are real ones, so that the processor predicts them, but the stack still holds
original addresses: a callee overwrites the address that was pushed, and a return looks up the
translation of the one that it finds. Both taken registers are scratch.
"""

from iced_x86 import Code

from whymiss.capture.layout import ARENA, BARE_TABLE_OFFSET, QUICK_TABLE_OFFSET, Context, Reason
from whymiss.capture.x86 import assembler as asm
from whymiss.capture.x86 import glue
from whymiss.capture.x86.assembler import Memory
from whymiss.capture.x86.glue import RCX, RSP, SCRATCH, LimitCheck, Test, in_context

SPARE = glue.CURSOR
POLL = in_context(Context.poll.offset)
CALL = asm.near_opcode(Code.CALL_REL32_64)

QUICK_POLL = LimitCheck(b"", asm.compare(RSP, POLL), asm.near_opcode(Code.JAE_REL32_64))
FLAGLESS_POLL = LimitCheck(
    glue.BORROW_RCX, asm.load(RCX, POLL), asm.invert(RCX) + glue.TEST_RCX, glue.RETURN_RCX
)

# These branch to the address in the scratch register.
_ENTRY = Memory(index=SPARE, scale=8)
_INDEX = asm.move_low_16(SPARE, SCRATCH)
JUMP = glue.SET_TARGET + glue.dispatch_target(BARE_TABLE_OFFSET)
QUICK_JUMP = (  # it may change the flags
    asm.move_immediate(SPARE, (ARENA + QUICK_TABLE_OFFSET) // 8) + _INDEX + asm.jump_through(_ENTRY)
)
RETURN = (
    asm.load(SPARE, in_context(Context.returns.offset))
    + _INDEX
    + asm.push_from(_ENTRY)
    + asm.RETURN
)

# The original return address: in the scratch register for a direct call, or else in the spare.
PROLOGUE = asm.store(Memory(RSP), SCRATCH)
RELOAD_RETURN_ADDRESS = asm.load(SCRATCH, Memory(RSP))
INDIRECT_CALLEE = asm.store(Memory(RSP), SPARE) + QUICK_JUMP

_COMPARE_TARGET = asm.between(Code.CMP_R64_RM64, SCRATCH, SPARE)
GUARD_TOP_BYTE = len(asm.move_immediate(SPARE, 0)) - 1


def quick_guard(pc: int) -> Test:
    """Jumps unless the branch is to `pc`."""
    unequal = asm.near_opcode(Code.JNE_REL32_64)
    return Test(asm.move_immediate(SPARE, pc) + _COMPARE_TARGET + unequal)


def watched_return() -> bytes:
    """Where all returns go while one is watched."""
    go_on = asm.move(RCX, SPARE) + QUICK_JUMP
    return (
        asm.move(SPARE, RCX)
        + asm.load(RCX, in_context(Context.minus_watched_sp.offset))
        + asm.load_address(RCX, Memory(RSP, -8, RCX))
        + asm.skip_if_rcx_is_zero(go_on)
        + asm.move(RCX, SPARE)
        + glue.SET_TARGET
        + glue.call_runtime(Reason.BARE_RETURN, 0)
        + asm.load(SCRATCH, glue.TARGET)
        + QUICK_JUMP
    )
