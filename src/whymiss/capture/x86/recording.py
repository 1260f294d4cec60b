"""The code that writes an instruction's records.

Records are written past the cursor before the instruction runs, and the cursor moves over them
afterwards. So an instruction that faults has recorded nothing.
"""

from collections.abc import Collection

from iced_x86 import Code, Instruction, MemorySizeExt, Register, Register_, RegisterExt

from whymiss.capture.choices import Extra
from whymiss.capture.layout import Context
from whymiss.capture.x86 import assembler as asm
from whymiss.capture.x86.accesses import PREFETCHES, Access, has_bit_offset, mnemonics
from whymiss.capture.x86.assembler import Memory
from whymiss.capture.x86.fragment import Address, Fragment
from whymiss.capture.x86.glue import CURSOR, PARKED_CURSOR, RSP, SCRATCH, in_context, spill_slot
from whymiss.events.records import RECORD_SIZE, TAG_OFFSET, Detail, Kind, detail_tag, tag

THREAD_POINTER = Memory(segment=Register.FS)  # the ABI has the first word point to itself
SCRATCH_32 = asm.low_32(SCRATCH)
TRUNCATE = asm.between(Code.MOV_R32_RM32, SCRATCH_32, SCRATCH_32)
SPARE_WORD = in_context(Context.lanes.offset)
SIGN_EXTENSIONS = {2: Code.MOVSX_R64_RM16, 4: Code.MOVSXD_R64_RM32, 8: Code.MOV_R64_RM64}
MASKED_MOVES = mnemonics("VMOV") - mnemonics("VMOVDDUP", "VMOVSHDUP", "VMOVSLDUP")
VECTOR_MASKED_MOVES = mnemonics("VMASKMOVP", "VPMASKMOV")
PACKING_MOVES = mnemonics("VCOMPRESS", "VPCOMPRESS", "VEXPAND", "VPEXPAND")
# These may leave bytes of their operand alone, which then need not be readable.
PARTIAL = VECTOR_MASKED_MOVES | mnemonics("MASKMOV", "VMASKMOVDQU", "BT", "TILE")
_UNUSUAL = PARTIAL | PREFETCHES
VALUE_SIZES = 1, 2, 4, 8, 10, 16, 32, 64
VALUES = {
    Kind.LOAD: (Detail.LOADED,),
    Kind.RETURN: (Detail.LOADED,),
    Kind.MODIFY: (Detail.LOADED, Detail.STORED),
    Kind.PREFETCH: (),
}
SIGN_BITS = {  # by vector and element size
    (16, 4): Code.VEX_VMOVMSKPS_R32_XMM,
    (32, 4): Code.VEX_VMOVMSKPS_R32_YMM,
    (16, 8): Code.VEX_VMOVMSKPD_R32_XMM,
    (32, 8): Code.VEX_VMOVMSKPD_R32_YMM,
}
VEX_STORES = {16: Code.VEX_VMOVDQU_XMMM128_XMM, 32: Code.VEX_VMOVDQU_YMMM256_YMM}
EVEX_STORES = {
    16: Code.EVEX_VMOVDQU32_XMMM128_K1Z_XMM,
    32: Code.EVEX_VMOVDQU32_YMMM256_K1Z_YMM,
    64: Code.EVEX_VMOVDQU32_ZMMM512_K1Z_ZMM,
}


def lend(registers: Collection[Register_]) -> bytes:
    """Puts the program's values into those of the taken registers that are named."""
    code = asm.load(SCRATCH, spill_slot(SCRATCH)) if SCRATCH in registers else b""
    if CURSOR in registers:
        code += asm.store(PARKED_CURSOR, CURSOR) + asm.load(CURSOR, spill_slot(CURSOR))
    return code


def take_back(lent: Collection[Register_], written: Collection[Register_] = ()) -> bytes:
    saves = [asm.store(spill_slot(taken), taken) for taken in (SCRATCH, CURSOR) if taken in written]
    return b"".join(saves) + (asm.load(CURSOR, PARKED_CURSOR) if CURSOR in lent else b"")


def registers_in(memory: Memory) -> set[Register_]:
    return {RegisterExt.full_register(memory.base), RegisterExt.full_register(memory.index)}


def _add_to_scratch(word: Memory) -> bytes:
    return (
        asm.store(PARKED_CURSOR, CURSOR)
        + asm.load(CURSOR, word)
        + asm.load_address(SCRATCH, Memory(SCRATCH, index=CURSOR))
        + asm.load(CURSOR, PARKED_CURSOR)
    )


def address_in_scratch(memory: Memory) -> bytes:
    base, displacement, index, _, segment = memory
    is_absolute = not base and not index
    if segment and is_absolute and -(2**31) <= displacement < 2**31:
        return asm.load(SCRATCH, THREAD_POINTER) + asm.add(SCRATCH, displacement)
    if segment:
        offset = address_in_scratch(memory._replace(segment=Register.NONE))
        return offset + _add_to_scratch(THREAD_POINTER)
    if is_absolute:
        return asm.move_immediate(SCRATCH, displacement)
    if index == Register.AL:  # xlat
        widen = asm.between(Code.MOVZX_R32_RM8, SCRATCH_32, index)
        return widen + asm.load_address(SCRATCH, Memory(Register.RBX, index=SCRATCH))
    used = registers_in(memory)
    return lend(used) + asm.load_address(SCRATCH, memory) + take_back(used)


def emit_address_in_scratch(fragment: Fragment, memory: Memory) -> None:
    if memory.base == Register.RIP:
        fragment.emit_address(SCRATCH, Address.OPERAND)
        fragment.emit(_add_to_scratch(THREAD_POINTER) if memory.segment else b"")
    else:
        fragment.emit(address_in_scratch(memory))


def is_unusual(instruction: Instruction) -> bool:
    """Whether its records may rest on more than its opcode and the memory that it uses."""
    return bool(
        instruction.op_mask
        or instruction.mnemonic in _UNUSUAL
        or instruction.is_vsib
        or instruction.is_string_instruction
    )


def _is_plain_register(memory: Memory) -> bool:
    base = memory.base
    return memory == Memory(base) and RegisterExt.is_gpr64(base) and base not in (CURSOR, SCRATCH)


class Recorder:
    def __init__(self, fragment: Fragment, extras: Extra) -> None:
        self.first_address = Memory(CURSOR)  # where that of the first access is recorded
        self._fragment = fragment
        self._extras = extras
        self._size = 0
        self._afterwards = b""

    @property
    def count(self) -> int:
        return self._size // RECORD_SIZE

    def record_all(self, instruction: Instruction, accesses: list[Access]) -> None:
        if not accesses:
            return
        if instruction.is_vsib:
            self._record_stack_pointer(accesses[0], 0)
            self._record_lanes(instruction, accesses[0])
            return
        is_repeated = instruction.has_rep_prefix or instruction.has_repne_prefix
        is_string = instruction.is_string_instruction and is_repeated
        if not (is_string or instruction.op_mask or instruction.mnemonic in PARTIAL):
            for operand, access in enumerate(accesses):
                self.record(access, operand)
            return
        self._record_stack_pointer(accesses[0], 0)
        if has_bit_offset(instruction):
            self._record_bit(instruction.op1_register, accesses[0])
            return
        if is_string:
            end = address_in_scratch(accesses[0].memory)
            self._afterwards = end + asm.store(Memory(CURSOR, self._size), SCRATCH)
            self._emit_tag(tag(Kind.STRING, len(accesses)))
        else:
            self._record_mask(instruction)
        for operand, access in enumerate(accesses):
            self._record_address(access, operand)

    def record(self, access: Access, operand: int) -> None:
        self._record_stack_pointer(access, operand)
        has_value = self._extras & Extra.VALUE and access.size in VALUE_SIZES
        words = [
            (detail, offset, self._emit_detail(detail, access, operand))
            for detail in (VALUES.get(access.kind, (Detail.STORED,)) if has_value else ())
            for offset in range(0, access.size, 8)
        ]
        address = Memory(CURSOR, self._size)
        self.first_address = self.first_address if operand else address
        self._record_address(access, operand)
        for detail, offset, word in words:
            copy = asm.load(SCRATCH, address)
            copy += _copy(Memory(SCRATCH, offset), min(access.size - offset, 8), word)
            if detail == Detail.LOADED:
                self._fragment.emit(copy)
            else:
                self._afterwards += copy

    def _record_stack_pointer(self, access: Access, operand: int) -> None:
        if self._extras & Extra.STACK_POINTER:
            word = self._emit_detail(Detail.STACK_POINTER, access, operand)
            self._fragment.emit(asm.store(word, RSP))

    def _emit_detail(self, detail: Detail, access: Access, operand: int) -> Memory:
        """Returns where its value belongs."""
        self._emit_tag(0)
        hole = self._fragment.tag_hole(operand, detail_tag(detail), access.size, access.flags)
        self._fragment.detail_holes.append(hole)
        return Memory(CURSOR, self._size - RECORD_SIZE)

    def _record_address(self, access: Access, operand: int) -> None:
        memory = access.memory
        if _is_plain_register(memory):
            self._emit_site(memory.base, access, operand)
            return
        emit_address_in_scratch(self._fragment, memory)
        self._emit_site(SCRATCH, access, operand)

    def _record_bit(self, offset: Register_, access: Access) -> None:
        self._fragment.emit(_bytes_to_bit(offset), asm.store(SPARE_WORD, SCRATCH))
        emit_address_in_scratch(self._fragment, access.memory)
        self._fragment.emit(_add_to_scratch(SPARE_WORD))
        self._emit_site(SCRATCH, access, 0)

    def commit(self) -> None:
        if self._size:
            self._fragment.emit(self._afterwards, asm.add(CURSOR, self._size))

    def _emit_tag(self, value: int) -> None:
        self._fragment.emit(asm.store_immediate_32(Memory(CURSOR, self._size + TAG_OFFSET), value))
        self._size += RECORD_SIZE

    def _emit_site(self, address: Register_, access: Access, operand: int) -> None:
        self._fragment.emit(asm.store(Memory(CURSOR, self._size), address))
        self._emit_tag(0)
        hole = self._fragment.tag_hole(operand, int(access.kind), access.size, access.flags)
        self._fragment.tag_holes.append(hole)

    def _emit_prefix(self, mask_to_scratch: bytes, kind: Kind, operand: int) -> None:
        self._fragment.emit(mask_to_scratch, asm.store(Memory(CURSOR, self._size), SCRATCH))
        self._emit_tag(tag(kind, operand))

    def _record_mask(self, instruction: Instruction) -> None:
        """Other masked instructions count as touching their whole operand."""
        mnemonic, mask = instruction.mnemonic, instruction.op_mask
        element = MemorySizeExt.element_size(instruction.memory_size)
        if mnemonic in VECTOR_MASKED_MOVES:
            self._emit_prefix(_sign_bits(instruction.op1_register, element), Kind.MASKED, element)
        elif mask and (mnemonic in MASKED_MOVES or mnemonic in PACKING_MOVES):
            lanes = MemorySizeExt.element_count(instruction.memory_size)
            kind = Kind.PACKED if mnemonic in PACKING_MOVES else Kind.MASKED
            self._emit_prefix(_mask_bits(mask, lanes), kind, element)

    def _record_lanes(self, instruction: Instruction, access: Access) -> None:
        memory, mask = access.memory, instruction.op_mask
        data = instruction.op0_register if access.kind == Kind.LOAD else instruction.op1_register
        vector_size, index_size = RegisterExt.size(memory.index), 8 if instruction.is_vsib64 else 4
        lanes = min(vector_size // index_size, RegisterExt.size(data) // access.size)
        bits = (
            _mask_bits(mask, lanes) if mask else _sign_bits(instruction.op2_register, access.size)
        )
        if self._extras & Extra.VALUE:
            detail = Detail.LOADED if access.kind == Kind.LOAD else Detail.STORED
            self._afterwards = _spill_lanes(data, is_evex=bool(mask))
            for lane in range(lanes):
                value = in_context(Context.lanes.offset + lane * access.size)
                self._afterwards += _copy(value, access.size, self._emit_detail(detail, access, 0))
        self._emit_prefix(bits, Kind.LANES, lanes)

        self._fragment.emit(_spill_lanes(memory.index, is_evex=bool(mask)))
        widen = Code.MOV_R64_RM64 if index_size == 8 else Code.MOVSXD_R64_RM32
        for lane in range(lanes):
            index = in_context(Context.lanes.offset + lane * index_size)
            self._fragment.emit(asm.from_memory(widen, SCRATCH, index), _lane_address(memory))
            self._emit_site(SCRATCH, access, 0)


def _copy(source: Memory, size: int, word: Memory) -> bytes:
    return asm.load_unsigned(SCRATCH, source, size) + asm.store(word, SCRATCH)


def _spill_lanes(vector: Register_, is_evex: bool) -> bytes:
    store = (EVEX_STORES if is_evex else VEX_STORES)[RegisterExt.size(vector)]
    return asm.to_memory(store, in_context(Context.lanes.offset), vector)


def _lane_address(memory: Memory) -> bytes:
    """From the lane's index in the scratch register."""
    base = RegisterExt.full_register(memory.base)
    is_taken = base in (CURSOR, SCRATCH)
    sum_ = Memory(Register.NONE if is_taken else base, memory.displacement, SCRATCH, memory.scale)
    return (
        asm.load_address(SCRATCH, sum_)
        + (_add_to_scratch(spill_slot(base)) if is_taken else b"")
        + (TRUNCATE if RegisterExt.is_gpr32(memory.base) else b"")
        + (_add_to_scratch(THREAD_POINTER) if memory.segment else b"")
    )


def _bytes_to_bit(offset: Register_) -> bytes:
    """Into the scratch register: how far it is to the word that holds the bit.

    A shift would change the flags. So the offset is scaled to 256ths of a word, and read back from
    memory without its lowest byte.
    """
    size, used = RegisterExt.size(offset), {RegisterExt.full_register(offset)}
    words = in_context(Context.lanes.offset + 1)
    return (
        lend(used)
        + asm.between(SIGN_EXTENSIONS[size], SCRATCH, offset)
        + take_back(used)
        + asm.load_address(SCRATCH, Memory(index=SCRATCH, scale=4))
        + asm.load_address(SCRATCH, Memory(index=SCRATCH, scale=8 // size))
        + asm.store(SPARE_WORD, SCRATCH)
        + asm.from_memory(Code.MOVSXD_R64_RM32, SCRATCH, words)
        + asm.load_address(SCRATCH, Memory(index=SCRATCH, scale=size))
    )


def _sign_bits(vector: Register_, element_size: int) -> bytes:
    return asm.between(SIGN_BITS[RegisterExt.size(vector), element_size], SCRATCH_32, vector)


def _mask_bits(mask: Register_, lanes: int) -> bytes:
    if lanes > 16:  # the wider move needs AVX-512BW, but so do such instructions
        return asm.between(Code.VEX_KMOVQ_R64_KR, SCRATCH, mask)
    return asm.between(Code.VEX_KMOVW_R32_KR, SCRATCH_32, mask)
