"""What one instruction reads, writes and costs. The latencies are those of recent big cores."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from iced_x86 import (
    Decoder,
    FlowControl,
    Instruction,
    InstructionInfo,
    InstructionInfoFactory,
    MemorySizeExt,
    Mnemonic,
    OpAccess,
    OpKind,
    Register,
    RegisterExt,
)

from whymiss.symbols.x86.decode import (
    Likeness,
    full,
    generalise,
)

FLAGS = -1  # stands among registers for the status flags
LOAD_LATENCY = 5

_NAMES = {value: name for name, value in vars(Mnemonic).items() if isinstance(value, int)}
_READS = OpAccess.READ, OpAccess.COND_READ, OpAccess.READ_WRITE, OpAccess.READ_COND_WRITE
_ONLY_READS = OpAccess.READ, OpAccess.COND_READ, OpAccess.NO_MEM_ACCESS
_CALLS = FlowControl.CALL, FlowControl.INDIRECT_CALL
_DEAD_ENDS = (
    FlowControl.UNCONDITIONAL_BRANCH,
    FlowControl.INDIRECT_BRANCH,
    FlowControl.RETURN,
    FlowControl.EXCEPTION,
)
_LANE_BYTES = {"PD": 8, "PS": 4, "PH": 2, "SD": 0, "SS": 0, "SH": 0}  # 0 for a scalar
_FUSED = "FMADD", "FMSUB", "FNMADD", "FNMSUB"
_FLOATING = {"ADD": 4, "SUB": 4, "MUL": 4, "MIN": 4, "MAX": 4, "DIV": 13, "SQRT": 16}
_X87 = {"FADD": 3, "FSUB": 3, "FMUL": 5, "FDIV": 15, "FSQRT": 18}
_LATENCIES = {
    **dict.fromkeys(("IMUL", "MUL", "POPCNT", "LZCNT", "TZCNT", "BSF", "BSR", "CRC32"), 3),
    **dict.fromkeys(("COMIS", "UCOMIS", "PERM", "EXTRACT", "INSERT", "PDEP", "PEXT"), 3),
    **dict.fromkeys(("CVT", "PMUL", "PMADD", "AES", "PCLMUL"), 5),
    **dict.fromkeys(("DIV", "IDIV"), 15),
    "ROUND": 8,
    "MOV": 0,  # done by renaming
    "NOP": 0,
}
_DIVIDER = {"DIV": 4, "IDIV": 6, "SQRT": 6}  # cycles for which it is busy, for each 16 bytes

Place = tuple[int, ...]

_info_factory = InstructionInfoFactory()


class Effects(NamedTuple):
    reads: tuple[int, ...]  # registers, less those that only make an address
    writes: tuple[int, ...]
    address: tuple[int, ...]  # the registers that its memory operands are made of
    place: Place
    accesses: int  # the most that one execution counts
    loads: bool
    stores: bool
    latency: int
    divider: int  # cycles for which no other division or root can start
    flops: int
    atomic: bool
    streaming: bool
    falls_through: bool
    calls: bool


class Operation(NamedTuple):
    address: int
    end: int
    target: int  # of a direct jump, or 0
    place: Place  # equal for memory operands that are spelt alike
    effects: Effects


_known: dict[Likeness, Effects] = {}


def operations(code: bytes, start: int) -> Iterator[Operation]:
    """Programs use few distinct instructions many times over, so each is worked out once."""
    decoder, instruction = Decoder(64, code, ip=start), Instruction()
    end = start
    while decoder.can_decode:
        decoder.decode_out(instruction)
        address, end = end, end + len(instruction)
        encoding, target, datum = code[address - start : end - start], 0, 0
        if (effects := _known.get(encoding)) is None:
            key, operand = generalise(decoder, instruction, encoding)
            target, datum = (operand, 0) if isinstance(key, int) else (0, operand)
            if (effects := _known.get(key)) is None:
                effects = _known[key] = _effects(instruction)
        place = (datum,) if datum else effects.place
        yield Operation(address, end, 0 if effects.calls else target, place, effects)


def _effects(instruction: Instruction) -> Effects:
    info = _info_factory.info(instruction)
    name = _NAMES[instruction.mnemonic].removeprefix("V")
    memory = [used for used in info.used_memory() if used.access != OpAccess.NO_MEM_ACCESS]
    loads = any(used.access in _READS for used in memory)
    stores = any(used.access not in _ONLY_READS for used in memory)
    address = {full(register) for used in memory for register in (used.base, used.index)}
    reads, writes = _registers(instruction, info, address)
    latency, flops_per_lane, lane_bytes, divider = _arithmetic(name)
    width = RegisterExt.size(instruction.op0_register)
    accesses = sum((used.access in _READS) + (used.access not in _ONLY_READS) for used in memory)
    if instruction.is_vsib:
        accesses = _lanes(instruction)
    elif name.startswith("PREFETCH"):
        accesses = 1
    flow = instruction.flow_control
    return Effects(
        reads,
        writes,
        tuple(address - {Register.NONE, Register.RIP}),
        _place(instruction),
        accesses,
        loads,
        stores,
        latency,
        divider * max(1, width // 16),
        flops_per_lane * (width // lane_bytes if lane_bytes else 1),
        instruction.has_lock_prefix or (name == "XCHG" and loads),
        name.startswith("MOVNT") and stores,
        flow not in _DEAD_ENDS,
        flow in _CALLS,
    )


def _registers(
    instruction: Instruction, info: InstructionInfo, address: set[int]
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The stack pointer is left out, as the processor works it out ahead."""
    uses = [(full(use.register), use.access) for use in info.used_registers()]
    operands = {full(instruction.op_register(n)) for n in range(instruction.op_count)}
    reads = {register for register, access in uses if access != OpAccess.WRITE}
    reads -= address - operands
    writes = {register for register, access in uses if access not in _ONLY_READS}
    if instruction.flow_control in _CALLS:
        writes |= {Register.RAX, Register.ZMM0}
    if instruction.rflags_read:
        reads.add(FLAGS)
    if instruction.rflags_modified:
        writes.add(FLAGS)
    return tuple(reads - {Register.RSP}), tuple(writes - {Register.RSP})


def _place(instruction: Instruction) -> Place:
    kinds = map(instruction.op_kind, range(instruction.op_count))
    if OpKind.MEMORY not in kinds or instruction.is_ip_rel_memory_operand:
        return ()
    base, index = instruction.memory_base, instruction.memory_index
    return base, index, instruction.memory_index_scale, instruction.memory_displacement


@cache
def _arithmetic(name: str) -> tuple[int, int, int, int]:
    """Latency, FLOPs for each lane, the bytes of a lane, and cycles of the divider."""
    stem, lane_bytes = name[:-2], _LANE_BYTES.get(name[-2:])
    if lane_bytes is not None and name.startswith(_FUSED):
        return 4, 2, lane_bytes, 0
    if lane_bytes is not None and stem in _FLOATING:
        return _FLOATING[stem], 1, lane_bytes, _DIVIDER.get(stem, 0)
    if x87 := next((cycles for start, cycles in _X87.items() if name.startswith(start)), 0):
        return x87, 1, 0, 0
    latency = next((cycles for start, cycles in _LATENCIES.items() if name.startswith(start)), 1)
    return latency, 0, 0, _DIVIDER.get(name, 0)


def _lanes(instruction: Instruction) -> int:
    data = instruction.op0_register or instruction.op1_register
    indices = RegisterExt.size(instruction.memory_index) // (8 if instruction.is_vsib64 else 4)
    return min(indices, RegisterExt.size(data) // MemorySizeExt.size(instruction.memory_size))
