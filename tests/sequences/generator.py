"""Writes sequences: functions of random instructions, branches, loops and calls."""

import contextlib
import itertools
import random

from iced_x86 import (
    BlockEncoder,
    Code,
    Decoder,
    Encoder,
    Instruction,
    InstructionInfoFactory,
    MemoryOperand,
    MemorySizeExt,
    OpAccess,
    OpKind,
    Register,
    RegisterExt,
)

from sequences import places
from sequences.catalogue import MNEMONICS, families, features, names_in
from sequences.operands import CENTRE, GENERAL, MAX_INDEX, RSP, Operands

RAX, RCX, RBX, RBP, RSI, RDI = (
    getattr(Register, name) for name in ("RAX", "RCX", "RBX", "RBP", "RSI", "RDI")
)
CONDITIONS = [
    code
    for code, name in names_in(Code).items()
    if name.startswith("J") and name.endswith("_REL32_64") and name != "JMP_REL32_64"
]
POINTER_DRIFT, INDEX_DRIFT = 12_000, 1000  # how far they may move without leaving the data
MAX_TRIPS = 150  # of all the loops around an instruction
UNMAPPED = 0x100_0000  # an offset from the data
TRAP_FLAG = 0x100  # the oracle sets it, so the code must not see it
SYS_GETUID = 102

_info_factory = InstructionInfoFactory()
new = Instruction


def at(base, displacement=0, index=Register.NONE):
    return MemoryOperand(base, index, 1, displacement, bool(displacement))


def has_memory(it):
    return any(it.op_kind(place) == OpKind.MEMORY for place in range(it.op_count))


def is_valid(it):
    encoder = Encoder(64)
    try:
        encoder.encode(it, places.CODE)
    except ValueError:
        return False
    return not Decoder(64, encoder.take_buffer()).decode().is_invalid


def written_by(it):
    return {
        RegisterExt.full_register(use.register)
        for use in _info_factory.info(it).used_registers()
        if use.access not in (OpAccess.READ, OpAccess.COND_READ)
    }


class Sequence:
    """Appends its functions to `code`. Their starts are in `functions`, its own last."""

    def __init__(self, seed, code):
        self.functions = []
        self._code = code
        self._dice = dice = random.Random(seed)
        self._operands = Operands(dice)
        self._families = [*dice.sample(sorted(families()), 2), "common", "general"]
        self._labels = itertools.count(1)
        self._counters = []  # of the loops that are open
        self._trips, self._nesting = 1, 0
        self._body, self._label = [], None
        with self._function():
            self._reset()
            for _ in range(dice.randint(4, 16)):
                if self._drift > POINTER_DRIFT / 2 or self._index_drift > INDEX_DRIFT / 2:
                    self._reset()
                self._pieces(dice.randint(1, 4))
            self._emit(new.create(Code.RETNQ))

    @contextlib.contextmanager
    def _function(self):
        outer, self._body = self._body, []
        self._set_flags()  # by the ABI a callee needs none, and bare code relies on that
        yield
        encoder, start = BlockEncoder(64), places.CODE + len(self._code)
        encoder.add_many(self._body)
        self._code += encoder.encode(start)
        self.functions.append(start)
        self._body = outer

    def _emit(self, *instructions):
        for it in instructions:
            it.ip, self._label = self._label or next(self._labels), None
            self._body.append(it)

    def _place(self, label):
        if self._label:
            self._emit(new.create(Code.NOPD))
        self._label = label

    def _set(self, register, value):
        self._emit(new.create_reg_i64(Code.MOV_R64_IMM64, register, value))

    def _set_flags(self):
        self._emit(new.create_reg_reg(Code.CMP_R64_RM64, *self._dice.sample(GENERAL, 2)))

    def _add(self, register, amount):
        self._emit(
            self._dice.choice(
                [
                    new.create_reg_i32(Code.ADD_RM64_IMM32, register, amount),
                    new.create_reg_i32(Code.SUB_RM64_IMM32, register, -amount),
                    new.create_reg_mem(Code.LEA_R64_M, register, at(register, amount)),
                ]
            )
        )

    def _reset(self):
        operands, self._drift, self._index_drift = self._operands, 0, 0
        for register in operands.pointers:
            self._set(register, operands.pointer())
        for register in operands.indices:
            self._set(register, operands.offset(MAX_INDEX))

    def _spare(self):
        return self._dice.choice([it for it in self._operands.free if it not in self._counters])

    @contextlib.contextmanager
    def _deeper(self, size):
        self._operands.depth += size
        yield
        self._operands.depth -= size

    @contextlib.contextmanager
    def _keeping(self, registers):
        """Restores those that have a job, once their new values have left a mark."""
        jobs = {*self._operands.pointers, *self._operands.indices, *self._counters}
        kept = sorted(jobs.intersection(registers))
        self._emit(*(new.create_reg(Code.PUSH_R64, register) for register in kept))
        with self._deeper(8 * len(kept)):
            yield
        for register in reversed(kept):
            mark = self._spare()
            self._emit(new.create_reg_mem(Code.LEA_R64_M, mark, at(mark, index=register)))
            self._emit(new.create_reg(Code.POP_R64, register))

    def _pieces(self, count):
        simple = {self._instruction: 24, self._move_pointer: 3, self._move_index: 1}
        nested = {self._loop: 4, self._skip: 2, self._call: 2, self._push: 2, self._jump: 1}
        nested |= {self._frame: 0.3, self._system_call: 0.1}
        self._nesting += 1
        weights = simple | nested if self._nesting < 4 else simple
        for piece in self._dice.choices(list(weights), list(weights.values()), k=count):
            piece()
        self._nesting -= 1

    def _some_pieces(self):
        self._pieces(self._dice.randint(1, 4))

    def _draw(self, code, in_memory=None):
        while not is_valid(it := self._operands.instruction(code, in_memory)):
            pass
        return it

    def _instruction(self):
        dice = self._dice
        family = dice.choice(self._families)
        it = self._draw(dice.choice(families()[family]), family == "atomic" or None)
        mnemonic, values = MNEMONICS[it.mnemonic], {}
        if it.is_string_instruction:
            return self._string(it)
        if has_memory(it) and (family == "atomic" or mnemonic == "XCHG"):
            it.has_lock_prefix = family == "atomic"
            self._align(it)
        if has_memory(it) and mnemonic.startswith("BT") and it.op1_kind == OpKind.REGISTER:
            offset = RegisterExt.full_register(it.op1_register)
            if offset not in self._operands.free:
                return None
            values[offset] = dice.randint(-4000, 4000)
        elif mnemonic == "XLATB":
            values[RBX] = self._operands.pointer()
        elif it.op0_kind in (OpKind.MEMORY_SEG_RDI, OpKind.MEMORY_SEG_EDI):
            values[RDI] = self._operands.pointer()
        elif it.is_vsib:
            self._load_indices(it)
        elif it.memory_base in GENERAL and dice.random() < 0.01:
            it.memory_displacement = (it.memory_displacement + UNMAPPED) % 2**64
            it.memory_displ_size = 1
        if it.op_mask and (it.is_vsib or dice.random() < 0.3):
            move = Code.VEX_KMOVQ_KR_KM64 if "AVX512BW" in features() else Code.VEX_KMOVW_KR_KM16
            self._emit(new.create_reg_mem(move, it.op_mask, at(self._operands.pointers[0])))
        with self._keeping(written_by(it) | set(values)):
            for register, value in values.items():
                self._set(register, value)
            self._emit(it)
        return None

    def _align(self, it):
        """A lock on two lines stalls the whole computer."""
        on_stack = RegisterExt.full_register(it.memory_base) == RSP
        if on_stack or MemorySizeExt.size(it.memory_size) > self._operands.grain:
            it.memory_base, it.memory_index, it.memory_index_scale = Register.RIP, Register.NONE, 1
            it.memory_displacement = places.LOW + CENTRE + self._operands.offset(256, 16)
            it.memory_displ_size, it.segment_prefix = 8, Register.NONE

    def _load_indices(self, it):
        table = places.INDICES_64 if it.is_vsib64 else places.INDICES_32
        source = MemoryOperand(displ=table + 8 * self._dice.randrange(64), displ_size=8)
        load = {
            16: Code.EVEX_VMOVUPS_XMM_K1Z_XMMM128 if it.op_mask else Code.VEX_VMOVUPS_XMM_XMMM128,
            32: Code.EVEX_VMOVUPS_YMM_K1Z_YMMM256 if it.op_mask else Code.VEX_VMOVUPS_YMM_YMMM256,
            64: Code.EVEX_VMOVUPS_ZMM_K1Z_ZMMM512,
        }[RegisterExt.size(it.memory_index)]
        self._emit(new.create_reg_mem(load, it.memory_index, source))

    def _string(self, it):
        dice, operands = self._dice, self._operands
        repeats = self._trips < 20 and dice.random() < 0.7
        it.has_repne_prefix = repeats and dice.random() < 0.3
        it.has_rep_prefix = repeats and not it.has_repne_prefix
        source = operands.pointer()
        if operands.is_odd():
            it.segment_prefix = Register.FS  # which only the source heeds
            source -= places.CONSTANTS
        with self._keeping({RAX, RCX, RSI, RDI}):
            self._set(RSI, source)
            self._set(RDI, operands.pointer())
            self._set(RCX, dice.choice([0, 1, 2, dice.randrange(100)]))
            self._emit(new.create(dice.choice([Code.STD, Code.CLD])), it, new.create(Code.CLD))

    def _move_pointer(self):
        dice, operands = self._dice, self._operands
        pointer, other = dice.sample(operands.pointers, 2)
        amount = operands.offset(dice.choice([8, 64, 256]))
        if self._drift + abs(amount) * self._trips > POINTER_DRIFT:
            return
        self._drift += abs(amount) * self._trips
        self._add(pointer, amount)
        if dice.random() < 0.3:
            code = dice.choice([Code.MOV_R64_RM64, Code.XCHG_RM64_R64, Code.CMOVS_R64_RM64])
            self._emit(new.create_reg_reg(code, other, pointer))
        elif dice.random() < 0.1 and self._drift + 1300 * self._trips < POINTER_DRIFT:
            self._drift += 1300 * self._trips
            self._emit(new.create_reg_reg(Code.ADD_R64_RM64, pointer, operands.indices[0]))

    def _move_index(self):
        operands = self._operands
        index, amount = self._dice.choice(operands.indices), operands.offset(64)
        if index in self._counters:
            return
        if self._index_drift + abs(amount) * self._trips <= INDEX_DRIFT and amount > 0:
            self._index_drift += abs(amount) * self._trips
            self._add(index, amount)
        else:
            load = self._draw(Code.MOV_R64_RM64, in_memory=True)
            load.op0_register = index
            self._emit(load, new.create_reg_i32(Code.AND_RM64_IMM32, index, 255 & -operands.grain))

    def _skip(self):
        label = next(self._labels)
        code = self._dice.choice([*CONDITIONS, Code.JRCXZ_REL8_64, Code.JECXZ_REL8_64])
        self._emit(new.create_branch(code, label))
        self._some_pieces()
        self._place(label)

    def _loop(self):
        dice, operands = self._dice, self._operands
        trips = dice.randint(1, min(dice.choice([3, 3, 20, 70]), MAX_TRIPS // self._trips))
        index, span = dice.choice(operands.indices), trips * operands.grain
        style = dice.choice(["down", "down", "loop", "flagless", "up", "up", "up"])
        if style == "up" and (index in self._counters or self._index_drift + span > INDEX_DRIFT):
            style = "down"
        if style in ("loop", "flagless") and (RCX not in operands.free or RCX in self._counters):
            style = "down"
        counter = {"down": self._spare(), "up": index}.get(style, RCX)
        self._index_drift += span * (style == "up")
        top, middle, end = (next(self._labels) for _ in range(3))
        self._set(counter, 0 if style == "up" else trips)
        if dice.random() < 0.1:
            self._emit(new.create_branch(Code.JMP_REL32_64, middle))
        self._counters.append(counter)
        self._trips *= trips
        self._place(top)
        self._some_pieces()
        if dice.random() < 0.1:
            self._emit(new.create_branch(dice.choice(CONDITIONS), end))
        self._place(middle)
        self._move_pointer()
        self._close_loop(style, counter, span, top, end)
        self._place(end)
        self._trips //= trips
        self._counters.pop()

    def _close_loop(self, style, counter, span, top, end):
        if style == "up":
            self._add(counter, self._operands.grain)
            self._emit(new.create_reg_i32(Code.CMP_RM64_IMM32, counter, span))
            self._emit(new.create_branch(Code.JNE_REL32_64, top))
        elif style == "down":
            self._emit(new.create_reg(Code.DEC_RM64, counter))
            self._emit(new.create_branch(Code.JG_REL32_64, top))
        elif style == "loop":
            codes = Code.LOOP_REL8_64_RCX, Code.LOOP_REL8_64_ECX, Code.LOOPNE_REL8_64_RCX
            self._emit(new.create_branch(self._dice.choice(codes), top))
        else:
            self._emit(new.create_reg_mem(Code.LEA_R64_M, RCX, at(RCX, -1)))
            self._emit(new.create_branch(Code.JRCXZ_REL8_64, end))
            self._emit(new.create_branch(Code.JMP_REL32_64, top))

    def _branch_indirectly(self, code, target):
        it, register = self._draw(code), self._spare()
        self._emit(new.create_reg_mem(Code.LEA_R64_M, register, at(Register.RIP, target)))
        if has_memory(it):
            store = it.copy()
            store.code, store.op1_register = Code.MOV_RM64_R64, register
            self._emit(store)
        else:
            it.op0_register = register
        self._emit(it)

    def _jump(self):
        label = next(self._labels)
        if self._dice.random() < 0.3:
            self._emit(new.create_branch(Code.JMP_REL32_64, label))
        else:
            self._branch_indirectly(Code.JMP_RM64, label)
        is_tail_call = self._body[-1].is_ip_rel_memory_operand  # as through the GOT
        self._emit(new.create(Code.UD2))
        self._place(label)
        if is_tail_call:
            self._set_flags()

    def _call(self):
        dice = self._dice
        popped = dice.choice([0, 0, 0, 16])
        self._emit(new.create_reg_mem(Code.LEA_R64_M, RSP, at(RSP, -popped)))
        with self._deeper(popped):
            with self._deeper(8), self._function():
                self._some_pieces()
                returns = new.create_u32(Code.RETNQ_IMM16, popped)
                self._emit(returns if popped else new.create(Code.RETNQ))
            if dice.random() < 0.5:
                self._emit(new.create_branch(Code.CALL_REL32_64, self.functions[-1]))
            else:
                self._branch_indirectly(Code.CALL_RM64, self.functions[-1])
        # Bare code leaves another address just below the stack pointer.
        self._emit(new.create_mem_i32(Code.MOV_RM64_IMM32, at(RSP, -8), 0))
        # It keeps the flags only for a caller that is seen to read them.
        if dice.random() < 0.5:
            self._set_flags()
        else:
            self._emit(new.create_reg_reg(Code.CMOVB_R64_RM64, self._spare(), self._spare()))

    def _push(self):
        dice = self._dice
        size, push, pop = dice.choice(
            [
                (8, Code.PUSH_R64, Code.POP_R64),
                (8, Code.PUSH_RM64, Code.POP_RM64),
                (8, Code.PUSHQ_IMM32, Code.POP_RM64),
                (2, Code.PUSH_RM16, Code.POP_RM16),
                (8, Code.PUSHFQ, Code.POP_R64),
            ]
        )
        self._emit(self._draw(push))
        if push == Code.PUSHFQ:
            self._emit(new.create_mem_i32(Code.AND_RM64_IMM32, at(RSP), ~TRAP_FLAG))
        with self._deeper(size):
            self._pieces(dice.randint(0, 3))
        it = self._draw(pop)
        if not has_memory(it):
            it.op0_register = self._spare() - RAX + (Register.AX if size == 2 else RAX)
        self._emit(it)

    def _frame(self):
        if RBP in self._operands.free and RBP not in self._counters:
            self._emit(new.create_i32_i32(Code.ENTERQ_IMM16_IMM8, 32, 0))
            self._counters.append(RBP)
            with self._deeper(40):
                self._some_pieces()
            self._counters.pop()
            self._emit(new.create(Code.LEAVEQ))

    def _system_call(self):
        with self._keeping({RAX, RCX, Register.R11}):
            self._set(RAX, SYS_GETUID)
            self._set_flags()  # for the copy in r11
            self._emit(new.create(Code.SYSCALL), new.create(Code.NOPD))
            self._emit(new.create_reg_i32(Code.AND_RM64_IMM32, Register.R11, ~TRAP_FLAG))
