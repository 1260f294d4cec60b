"""Tells the indirect jumps that compilers make from the rest."""

from iced_x86 import Decoder, Instruction, Mnemonic, OpKind


def is_switch(previous: Instruction, jump: Instruction) -> bool:
    return _adds_table_base(previous, jump) or jump.memory_index_scale == 8


def leaves_no_flags(code: bytes) -> bool:
    """For an indirect jump, after the instruction before it: a switch's, or one through the GOT."""
    instructions = list(Decoder(64, code))
    jump = instructions[-1]
    return jump.is_ip_rel_memory_operand or _adds_table_base(instructions[0], jump)


def _adds_table_base(previous: Instruction, jump: Instruction) -> bool:
    return (
        jump.op0_kind == OpKind.REGISTER
        and previous.mnemonic == Mnemonic.ADD
        and previous.op0_register == jump.op0_register
    )
