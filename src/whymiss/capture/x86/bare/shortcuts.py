"""Lets bare code leave word of a malloc or free in the context, instead of entering the runtime.

The runtime takes it up when it is next entered; see runtime/shortcuts.c.
"""

from iced_x86 import Code, Register

from whymiss.capture.hooks import Hook, allocator_hook
from whymiss.capture.layout import ARENA, WATCH_TABLE_OFFSET, Context
from whymiss.capture.x86 import assembler as asm
from whymiss.capture.x86.glue import RSP, SCRATCH, in_context
from whymiss.events.controls import Allocator

_WATCHED = in_context(Context.minus_watched_sp.offset)
_FREED = in_context(Context.freed.offset)
_OR_WATCHED = asm.from_memory(Code.OR_R64_RM64, SCRATCH, _WATCHED)

_WATCH_RETURN = (
    asm.store(in_context(Context.requested.offset), Register.RDI)
    + asm.move(SCRATCH, RSP)
    + asm.invert(SCRATCH)
    + asm.add(SCRATCH, 1)
    + asm.store(_WATCHED, SCRATCH)
    + asm.move_immediate(SCRATCH, (ARENA + WATCH_TABLE_OFFSET) // 8)
    + asm.store(in_context(Context.returns.offset), SCRATCH)
)

# What clears the zero flag if the shortcut is shut, and the shortcut.
_SHORTCUTS = {
    allocator_hook(Allocator("malloc", size=1), is_pool=False): (
        asm.move_immediate(SCRATCH, 0) + _OR_WATCHED,
        _WATCH_RETURN,
    ),
    allocator_hook(Allocator("free", block=1), is_pool=False): (
        asm.load(SCRATCH, _FREED) + asm.invert(SCRATCH) + _OR_WATCHED,
        asm.store(_FREED, Register.RDI),
    ),
}


def with_shortcut(hook: Hook, runtime_call: bytes) -> bytes:
    """For a function's entry. It changes the flags."""
    if hook not in _SHORTCUTS:
        return runtime_call
    test, shortcut = _SHORTCUTS[hook]
    shortcut += asm.short_branch(Code.JMP_REL8_64, len(runtime_call))
    return test + asm.short_branch(Code.JNE_REL8_64, len(shortcut)) + shortcut + runtime_call
