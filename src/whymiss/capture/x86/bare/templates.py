"""The bare translation of one instruction.

It finds the program's values in whichever taken registers it uses, and stores those that it writes.
"""

from iced_x86 import Code, Instruction, Register_

from whymiss.capture.choices import NO_EXTRAS
from whymiss.capture.x86 import assembler as asm
from whymiss.capture.x86.accesses import written_registers
from whymiss.capture.x86.assembler import Memory
from whymiss.capture.x86.bare import glue
from whymiss.capture.x86.fragment import Address
from whymiss.capture.x86.glue import RSP, SCRATCH
from whymiss.capture.x86.recording import emit_address_in_scratch, take_back
from whymiss.capture.x86.steps import Flow, Template
from whymiss.capture.x86.templates import TAKEN, Builder, is_verbatim

# Stands for any instructions that are copied as they are, which most are.
VERBATIM = Template(b"", TAKEN)


def make_verbatim_or_bare(instruction: Instruction, original: bytes) -> Template:
    return VERBATIM if is_verbatim(instruction) else make_bare_template(instruction, original)


def make_bare_template(instruction: Instruction, original: bytes) -> Template:
    return _BareBuilder(instruction, original, NO_EXTRAS, recorded=True).build()


class _BareBuilder(Builder):
    def build(self) -> Template:
        self._needs: frozenset[Register_] = frozenset()
        self._spoils = self._instruction.code == Code.PAUSE
        self._is_unfinished = False
        template = super().build()
        template.needs, template.spoils = self._needs, self._spoils
        template.is_unfinished = self._is_unfinished
        return template

    def _copy_using(self, used: set[Register_]) -> None:
        self._needs = frozenset(used & self._spilled)
        self._spoils = self._instruction.is_ip_rel_memory_operand
        self._emit_instruction(used)
        self._fragment.emit(take_back((), written_registers(self._info)))

    def _call(self) -> Flow:
        self._fragment.emit_address(SCRATCH, Address.NEXT)
        return self._end_in(glue.CALL, Flow.CALL)

    def _branch_indirectly(self) -> Flow:
        """The run adds the branch itself."""
        self._is_unfinished = True
        self._load_target()
        if not self._instruction.is_call_near_indirect:
            return Flow.STOP
        self._fragment.emit_address(glue.SPARE, Address.NEXT)
        return Flow.CALL

    def _find_address(self, memory: Memory) -> None:
        emit_address_in_scratch(self._fragment, memory)

    def _return(self) -> Flow:
        self._fragment.emit(asm.pop(SCRATCH))
        if self._instruction.op_count:
            self._fragment.emit(asm.add(RSP, self._instruction.immediate16))
        self._fragment.emit(glue.RETURN)
        return Flow.STOP
