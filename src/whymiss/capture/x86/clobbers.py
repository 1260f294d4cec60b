"""Works out what the callers of a function may take for granted."""

from bisect import bisect_right

from iced_x86 import (
    Decoder,
    FlowControl,
    Instruction,
    InstructionInfoFactory,
    Mnemonic,
    Register,
    Register_,
)

from whymiss.capture.layout import Result
from whymiss.capture.x86.accesses import written_registers
from whymiss.capture.x86.jumps import is_switch
from whymiss.symbols.elf import Elf, SymbolKind

MOST_FUNCTIONS = 256
LONGEST_FUNCTION = 1 << 20  # bytes
RESULTS = {
    Result.RAX: Register.RAX,
    Result.RDX: Register.RDX,
    Result.XMM0: Register.ZMM0,
    Result.XMM1: Register.ZMM1,
}

_info_factory = InstructionInfoFactory()


def shelter_for(elf: Elf, start: int) -> int:
    """Bits of Result. 0 if it calls code that its compiler could not see, so that the ABI holds."""
    written: set[Register_] = set()
    functions = [start]
    for function in functions:
        previous = Instruction()
        for instruction in _instructions(elf, function):
            flow, target = instruction.flow_control, instruction.near_branch_target
            if flow == FlowControl.INDIRECT_CALL or elf.is_in_plt(target):
                return 0
            if flow == FlowControl.INDIRECT_BRANCH and not is_switch(previous, instruction):
                return 0
            if instruction.mnemonic == Mnemonic.SYSCALL:
                written.add(Register.RAX)
            elif instruction.mnemonic != Mnemonic.VZEROUPPER:
                written |= written_registers(_info_factory.info(instruction))
            callee = elf.function_at(target) if target else None
            if callee is not None and callee not in functions:
                functions.append(callee)
            previous = instruction
        if len(functions) > MOST_FUNCTIONS:
            return 0
    unwritten = [result for result, register in RESULTS.items() if register not in written]
    return sum(1 << result for result in (*unwritten, Result.OTHERS))


def _instructions(elf: Elf, start: int) -> Decoder:
    starts = elf.function_starts
    ends = [*starts[bisect_right(starts, start) :][:1], start + LONGEST_FUNCTION]
    ends += [at + size for _, at, size in elf.symbols_spanning(SymbolKind.FUNCTION, start) if size]
    return Decoder(64, elf.read(start, min(ends) - start), ip=start)
