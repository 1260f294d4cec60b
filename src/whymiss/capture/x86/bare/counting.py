"""Chooses the witnesses of a run of bare code, and counts their executions."""

from functools import lru_cache
from typing import NamedTuple

from iced_x86 import Code, Decoder, Instruction, InstructionInfoFactory, Register, Register_

from whymiss.capture.code_map import Function, Region
from whymiss.capture.layout import COUNTERS_OFFSET, DEADLINES_OFFSET
from whymiss.capture.witnesses import NO_WITNESS, Witnesses
from whymiss.capture.x86 import assembler as asm
from whymiss.capture.x86.accesses import accesses_of, mnemonics
from whymiss.capture.x86.assembler import Memory
from whymiss.capture.x86.bare.glue import SPARE
from whymiss.capture.x86.glue import RCX, SCRATCH, TARGET, Test, in_context
from whymiss.capture.x86.polling import MAX_POLLING_SIZE, only_polls
from whymiss.capture.x86.steps import Flow, Step
from whymiss.events.records import Kind
from whymiss.events.sites import CodeAddress
from whymiss.symbols.elf import Elf
from whymiss.symbols.x86.decode import function_code

LINE = 64  # bytes of a string that make one access
LAP = 1024  # iterations of a tight loop between two polls
LONGEST_SPIN = 256  # bytes of a loop
PAUSE = asm.encode(Instruction.create(Code.PAUSE))
FILLS_AND_COPIES = mnemonics("STOS", "MOVS")
MASKED_MOVES = mnemonics("MASKMOV", "VMASKMOV", "VPMASKMOV")

_info_factory = InstructionInfoFactory()


class Counter(NamedTuple):
    witness: int
    element: int  # the size of a string's, whose bytes are counted; or else 0

    def load(self, register: Register_) -> bytes:
        return asm.load(register, in_context(COUNTERS_OFFSET + 8 * self.witness))

    def advance(self, register: Register_) -> bytes:
        """The register must hold the count. The flags stay as they are."""
        more = Memory(register, 0, RCX, self.element) if self.element else Memory(register, 1)
        return asm.load_address(register, more)

    def store(self, register: Register_) -> bytes:
        return asm.store(in_context(COUNTERS_OFFSET + 8 * self.witness), register)

    def test(self, register: Register_) -> Test:
        """Jumps if the count in the register has reached its deadline. It changes the flags."""
        deadline = in_context(DEADLINES_OFFSET + 8 * self.witness)
        return Test(asm.compare(register, deadline) + asm.near_opcode(Code.JAE_REL32_64))

    def name(self) -> bytes:
        """For the runtime."""
        return asm.store_immediate_32(TARGET, self.witness)


class TightLoop(NamedTuple):
    counter: Counter
    register: Register_  # that holds the count throughout
    has_exits: bool  # other than its end, so the count must be stored each time

    def end_of_lap(self) -> Test:
        """Jumps once in LAP iterations. It changes the flags."""
        test = Instruction.create_reg_i32(Code.TEST_RM64_IMM32, self.register, LAP - 1)
        return Test(asm.encode(test) + asm.near_opcode(Code.JE_REL32_64))


def choose_counters(
    witnesses: Witnesses, region: Region, function: Function, steps: list[Step], original: bytes
) -> dict[int, Counter]:
    """By the address of the instruction that each comes before."""
    first, bias, owners = steps[0].pc, region.bias, witnesses.of[region.path]
    branches = [s for s in steps if s.template.has_target and s.template.flow != Flow.CALL]
    loops = [step for step in branches if first <= step.operand <= step.pc]
    tops = {step.operand for step in branches} | {step.next_pc for step in loops}
    elf = region.elf
    bounds = _loop_bounds(elf, function.start - bias) if elf and function.start else ()
    # Spinning is waiting, which recording code takes back.
    spins = {
        pc
        for loop in loops
        if _spins(original[loop.operand - first : loop.pc - first], loop.operand)
        for pc in range(loop.operand, loop.next_pc)
    }
    counters, present = {}, NO_WITNESS
    for step in steps:
        at, code = step.pc - bias, original[step.pc - first : step.next_pc - first]
        if step.pc in tops or at in bounds:
            present = NO_WITNESS
        if at not in owners:
            owners[at] = present
            element = None if function.is_openmp or step.pc in spins else _element(code)
            if element or (element == 0 and not present):
                owners[at] = witnesses.add(CodeAddress(region.path, at), LINE if element else 1)
        witness = owners[at]
        if witness and witnesses.addresses[witness].address == at:
            counters[step.pc] = Counter(witness, _element(code) or 0)
        if witnesses.units[witness] == 1:  # a string is the witness of itself alone
            present = witness
    return counters


def tight_loops(
    steps: list[Step], counters: dict[int, Counter], held: list[Register_]
) -> dict[int, TightLoop]:
    """By their heads. To count in memory, each iteration would wait for the last one's store."""
    targets = [step.operand for step in steps if step.template.has_target]
    places = {step.pc: place for place, step in enumerate(steps)}
    loops = {}
    for end, last in enumerate(steps):
        head = last.operand
        if last.template.flow != Flow.BRANCH or places.get(head, end) >= end:
            continue
        body = steps[places[head] : end]
        own = [counters[step.pc] for step in body if step.pc in counters]
        has_exits = any(step.template.has_target for step in body)
        # An exit may lead past the place where the program's value would be put back.
        used = set(held) if has_exits else set().union(*(step.template.needs for step in body))
        free = [register for register in (SPARE, SCRATCH) if register not in used]
        is_plain = all(s.template.flow <= Flow.BRANCH and not s.template.spoils for s in body)
        stays_forward = all(s.operand > last.pc for s in body if s.template.has_target)
        entries = sum(head <= target <= last.pc for target in targets)
        is_simple = len(own) == 1 and not own[0].element and is_plain
        if free and is_simple and stays_forward and entries == 1:
            loops[head] = TightLoop(own[0], free[0], has_exits)
    return loops


@lru_cache(maxsize=1 << 12)
def _loop_bounds(elf: Elf, start: int) -> set[int]:
    """Where a function's loops begin and end. A run does not show the jump back of a long one."""
    bounds = set()
    for each in Decoder(64, function_code(elf, start), ip=start):
        if start <= each.near_branch_target <= each.ip and not each.is_call_near:
            bounds |= {each.near_branch_target, each.next_ip}
    return bounds


def _spins(body: bytes, pc: int) -> bool:
    if 0 < len(body) <= MAX_POLLING_SIZE and only_polls(body):
        return True
    may_pause = len(body) <= LONGEST_SPIN and PAUSE in body
    return may_pause and any(each.code == Code.PAUSE for each in Decoder(64, body, ip=pc))


@lru_cache(maxsize=1 << 16)
def _element(code: bytes) -> int | None:
    """As in a Counter. None unless the instruction's accesses tell how often it has run."""
    it = Decoder(64, code).decode()
    accesses = accesses_of(it, _info_factory.info(it))
    if not accesses or accesses[0].kind == Kind.PREFETCH:
        return None
    if it.is_string_instruction and (it.has_rep_prefix or it.has_repne_prefix):
        return accesses[0].size if it.mnemonic in FILLS_AND_COPIES else None
    is_masked = it.is_vsib or it.op_mask != Register.NONE or it.mnemonic in MASKED_MOVES
    return None if is_masked else 0
