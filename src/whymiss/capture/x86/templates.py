"""The translation of one instruction, which depends on nothing around it.

Programs use few distinct instructions many times over, so each is worked out once.
"""

from functools import cache
from operator import attrgetter

from iced_x86 import (
    Code,
    FlowControl,
    Instruction,
    InstructionInfo,
    InstructionInfoFactory,
    Mnemonic,
    OpKind,
    Register,
    Register_,
    RegisterExt,
)

from whymiss.capture.choices import NO_EXTRAS, Extra
from whymiss.capture.layout import Reason
from whymiss.capture.x86 import assembler as asm
from whymiss.capture.x86 import glue
from whymiss.capture.x86.accesses import (
    TILE_MOVES,
    Access,
    accesses_of,
    explicit_memory,
    has_bit_offset,
    is_atomic,
    written_registers,
)
from whymiss.capture.x86.assembler import Memory
from whymiss.capture.x86.fragment import Address, Fragment
from whymiss.capture.x86.glue import CURSOR, RSP, SCRATCH
from whymiss.capture.x86.recording import Recorder, is_unusual, lend, registers_in, take_back
from whymiss.capture.x86.steps import Flow, Template
from whymiss.events.records import Kind

# These set every status flag whatever their operands. Shifts, for one, do not.
FLAG_SETTERS = frozenset(
    getattr(Mnemonic, name)
    for name in ("ADD", "SUB", "CMP", "NEG", "TEST", "AND", "OR", "XOR", "COMISD", "UCOMISD")
)
HIGH_BYTES = frozenset((Register.AH, Register.CH, Register.DH, Register.BH))
LENDABLE = (Register.RSI, Register.RDI, Register.RBP)  # none needs a REX prefix
PUSH_RETURN_ADDRESS = Access(Kind.CALL, 8, Memory(RSP, -8))
POP_RETURN_ADDRESS = Access(Kind.RETURN, 8, Memory(RSP))

_MEMORY_FIELDS = attrgetter(
    "base", "displacement", "index", "scale", "segment", "memory_size", "access"
)

_info_factory = InstructionInfoFactory()
_by_accesses: dict[object, tuple[Template, int]] = {}  # with the size of its instruction


@cache
def register_mask(registers: frozenset[Register_]) -> int:
    return sum(1 << RegisterExt.number(register) for register in registers)


TAKEN = register_mask(frozenset((CURSOR, SCRATCH)))
_TAKEN_PARTS = frozenset(
    register
    for name, register in vars(Register).items()
    if name.isupper() and RegisterExt.full_register(register) in (SCRATCH, CURSOR)
)


def make_template(
    instruction: Instruction, original: bytes, extras: Extra = NO_EXTRAS, recorded: bool = True
) -> Template:
    if not is_verbatim(instruction) or is_unusual(instruction):
        return Builder(instruction, original, extras, recorded).build()
    # Many instructions differ only in registers and constants that have no part in an address.
    memory = map(_MEMORY_FIELDS, _info_factory.info(instruction).used_memory())
    key = instruction.code, instruction.has_lock_prefix, extras, recorded, *memory
    if like := _by_accesses.get(key):
        return like[0].with_instruction(like[1], original, _flags_live(instruction))
    template = Builder(instruction, original, extras, recorded).build()
    _by_accesses[key] = template, len(original)
    return template


def is_verbatim(it: Instruction) -> bool:
    """Whether it can run as it is. Only a system call uses a taken register without naming it."""
    registers = it.op0_register, it.op1_register, it.op2_register, it.op3_register
    return (
        it.flow_control == FlowControl.NEXT
        and not it.is_ip_rel_memory_operand
        and it.segment_prefix != Register.GS
        and it.mnemonic not in (Mnemonic.PAUSE, Mnemonic.WRGSBASE)
        and _TAKEN_PARTS.isdisjoint((*registers, it.memory_base, it.memory_index))
    )


def _flags_live(instruction: Instruction) -> bool | None:
    if instruction.rflags_read:
        return True
    return False if instruction.mnemonic in FLAG_SETTERS else None


class Builder:
    def __init__(
        self, instruction: Instruction, original: bytes, extras: Extra, recorded: bool
    ) -> None:
        self._instruction = instruction
        self._original = original
        self._info: InstructionInfo = _info_factory.info(instruction)
        self._accesses = accesses_of(instruction, self._info) if recorded else []
        self._fragment = Fragment()
        self._recorder = Recorder(self._fragment, extras)
        self._lent_from = 0
        self._spilled = {CURSOR, SCRATCH}
        self._has_target = False

    def build(self) -> Template:
        fragment = self._fragment
        flow = self._translate()
        template = Template(fragment.code, register_mask(frozenset(self._spilled)))
        template.address_holes, template.tag_holes = fragment.address_holes, fragment.tag_holes
        template.detail_holes = fragment.detail_holes
        template.flow, template.has_target = flow, self._has_target
        template.flags_live = flow != Flow.NEXT or _flags_live(self._instruction)
        template.lent_from = self._lent_from
        template.stores = any(access.kind != Kind.LOAD for access in self._accesses)
        template.is_plain = self._is_plain(flow)
        template.is_atomic = is_atomic(self._instruction, self._accesses)
        template.unseen = self._unseen()
        return template

    def _is_plain(self, flow: Flow) -> bool:
        has_prefix = self._recorder.count > len(self._fragment.tag_holes)
        if self._accesses and has_bit_offset(self._instruction):
            return False
        return flow == Flow.NEXT and not has_prefix and self._instruction.code != Code.PAUSE

    def _unseen(self) -> str:
        if self._instruction.mnemonic in TILE_MOVES:
            return "Only the first row of each AMX tile load and store was counted."
        if self._instruction.is_invalid:
            return "The program reached an instruction that whymiss cannot decode, and got SIGILL."
        return ""

    def _translate(self) -> Flow:
        instruction = self._instruction
        if instruction.is_invalid:
            self._fragment.emit(asm.UNDEFINED)
            return Flow.STOP
        if instruction.code == Code.SYSCALL:
            self._call_runtime(Reason.SYSTEM_CALL)
            return Flow.SYSTEM_CALL
        if instruction.code == Code.PAUSE:
            self._call_runtime(Reason.SPIN_PROBE)
            return Flow.NEXT
        if self._uses_gs():
            return self._give_up()
        if instruction.flow_control in (FlowControl.NEXT, FlowControl.INTERRUPT):
            return self._copy()
        return self._transfer()

    def _transfer(self) -> Flow:
        instruction = self._instruction
        if instruction.is_jcc_short_or_near:
            near = instruction.copy()
            near.as_near_branch()
            return self._end_in(asm.near_opcode(near.code), Flow.BRANCH)
        if instruction.is_jcx_short or instruction.is_loop or instruction.is_loopcc:
            # These have no near form: hop over a jump that skips the near jump.
            skip = asm.short_branch(Code.JMP_REL8_64, len(asm.JUMP) + asm.DISPLACEMENT_SIZE)
            hop = asm.short_branch(instruction.code, len(skip))
            return self._end_in(hop + skip + asm.JUMP, Flow.BRANCH)
        if instruction.is_jmp_short_or_near:
            return self._end_in(asm.JUMP, Flow.STOP)
        if instruction.mnemonic == Mnemonic.XBEGIN:  # any transaction may abort, so all do
            return self._end_in(asm.move_immediate(Register.RAX, 0) + asm.JUMP, Flow.STOP)
        if instruction.is_call_near:
            return self._call()
        if instruction.is_call_near_indirect or instruction.is_jmp_near_indirect:
            return self._branch_indirectly()
        if instruction.mnemonic == Mnemonic.RET:
            return self._return()
        if instruction.flow_control == FlowControl.EXCEPTION:
            self._copy()
            return Flow.STOP
        if instruction.flow_control == FlowControl.XBEGIN_XABORT_XEND:
            return self._copy()
        return self._give_up()  # a far transfer

    def _uses_gs(self) -> bool:
        segments = [access.memory.segment for access in self._accesses]
        return Register.GS in segments or self._instruction.mnemonic == Mnemonic.WRGSBASE

    def _give_up(self) -> Flow:
        self._call_runtime(Reason.UNSUPPORTED)
        return Flow.STOP

    def _call_runtime(self, reason: Reason, resume: int = glue.RUNTIME_CALL_SIZE) -> None:
        self._fragment.emit(glue.call_runtime(reason, 0, resume=resume))
        self._fragment.mark_address(Address.OWN, from_end=glue.GATE_SIZE)

    def _end_in(self, opcode: bytes, flow: Flow) -> Flow:
        self._fragment.emit(opcode)
        self._has_target = True
        return flow

    def _copy(self) -> Flow:
        instruction, fragment = self._instruction, self._fragment
        is_relative = instruction.is_ip_rel_memory_operand
        if is_relative and instruction.code == Code.LEA_R64_M:
            destination = instruction.op0_register
            if destination not in self._spilled:
                fragment.emit_address(destination, Address.OPERAND)
                return Flow.NEXT

        uses = () if is_verbatim(instruction) else self._info.used_registers()
        self._copy_using({RegisterExt.full_register(use.register) for use in uses})
        return Flow.NEXT

    def _copy_using(self, used: set[Register_]) -> None:
        """`used` may be empty if no register has to be lent."""
        fragment = self._fragment
        self._recorder.record_all(self._instruction, self._accesses)
        self._spilled -= used
        self._lent_from = len(fragment.code)
        if used or self._instruction.is_ip_rel_memory_operand:
            fragment.emit(lend(used))
            self._emit_instruction(used)
            fragment.emit(take_back(used, written_registers(self._info)))
        else:
            fragment.emit(self._original)
        self._recorder.commit()

    def _emit_instruction(self, used: set[Register_]) -> None:
        fragment, named = self._fragment, self._info.used_registers()
        if not self._instruction.is_ip_rel_memory_operand:
            fragment.emit(self._original)
        elif SCRATCH in used or any(use.register in HIGH_BYTES for use in named):
            base = next(register for register in LENDABLE if register not in used)
            self._spilled.add(base)
            fragment.emit(asm.store(glue.spill_slot(base), base))
            self._emit_rebased(base)
            fragment.emit(asm.load(base, glue.spill_slot(base)))
        else:
            self._emit_rebased(SCRATCH)

    def _emit_rebased(self, base: Register_) -> None:
        """The code cache is too far from the program for a RIP-relative operand."""
        rebased = self._instruction.copy()
        rebased.memory_base = base
        rebased.memory_displacement = rebased.memory_displ_size = 0
        self._fragment.emit_address(base, Address.OPERAND)
        self._fragment.emit(asm.encode(rebased))

    def _call(self) -> Flow:
        self._recorder.record(PUSH_RETURN_ADDRESS, 0)
        self._fragment.emit_address(SCRATCH, Address.NEXT)
        self._fragment.emit(asm.push(SCRATCH))
        self._recorder.commit()
        return self._end_in(asm.JUMP, Flow.CALL)

    def _branch_indirectly(self) -> Flow:
        is_call = self._instruction.is_call_near_indirect
        accesses = [access for access in self._accesses if access.kind == Kind.LOAD]
        self._recorder.record_all(self._instruction, accesses + is_call * [PUSH_RETURN_ADDRESS])
        self._load_target()
        fragment = self._fragment
        fragment.emit(glue.SET_TARGET)
        if is_call:
            fragment.emit_address(SCRATCH, Address.NEXT)
            fragment.emit(asm.push(SCRATCH))
        self._recorder.commit()
        fragment.emit(glue.DISPATCH_TARGET)
        return Flow.CALL if is_call else Flow.STOP

    def _load_target(self) -> None:
        """Into the scratch register. The cursor is in place wherever this can fault."""
        instruction, fragment = self._instruction, self._fragment
        if instruction.op0_kind == OpKind.REGISTER:
            source = instruction.op0_register
            is_taken = source in self._spilled
            fragment.emit(
                asm.load(SCRATCH, glue.spill_slot(source))
                if is_taken
                else asm.move(SCRATCH, source)
            )
            return
        memory = explicit_memory(instruction)
        if memory.base == Register.RIP or registers_in(memory) & self._spilled:
            self._find_address(memory)
            memory = Memory(SCRATCH)
        fragment.emit(asm.load(SCRATCH, memory))

    def _find_address(self, memory: Memory) -> None:
        self._fragment.emit(asm.load(SCRATCH, self._recorder.first_address))

    def _return(self) -> Flow:
        fragment = self._fragment
        self._recorder.record(POP_RETURN_ADDRESS, 0)
        fragment.emit(asm.pop(SCRATCH), glue.SET_TARGET)
        if self._instruction.op_count:
            fragment.emit(asm.add(RSP, self._instruction.immediate16))
        self._recorder.commit()
        fragment.emit(glue.DISPATCH_TARGET)

        before, after = glue.watch_return(len(fragment.code))
        fragment.prepend(before)
        fragment.emit(after)
        self._call_runtime(Reason.WATCHED_RETURN, resume=len(before) - len(fragment.code))
        return Flow.STOP
