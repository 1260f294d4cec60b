"""The instructions that this processor has, from iced-x86's tables, by family."""

import re
from functools import cache
from pathlib import Path

from iced_x86 import (
    Code,
    CpuidFeature,
    EncodingKind,
    FlowControl,
    Instruction,
    Mnemonic,
    OpCodeInfo,
    OpCodeOperandKind,
)


def names_in(enumeration):
    return {value: name for name, value in vars(enumeration).items() if name.isupper()}


MNEMONICS, OPERAND_KINDS, FEATURES = map(names_in, (Mnemonic, OpCodeOperandKind, CpuidFeature))

ALWAYS = "INTEL8086 INTEL186 INTEL386 INTEL486 X64 CMOV CX8 MULTIBYTENOP PAUSE FPU FPU287 FPU387"
OPTIONAL = re.compile(
    "MMX|S?SSE.*|AVX.*|BMI.|ADX|FMA|F16C|V?AES|V?PCLMULQDQ|GFNI|POPCNT|MOVBE|MOVDIRI|CLFLUSHOPT|CLWB"
)
KERNEL_NAMES = {"SSE3": "pni", "LZCNT": "abm", "SHA": "sha_ni", "CMPXCHG16B": "cx16"}
# These show where code is, unmask exceptions, need a selector, or have two immediates.
LEFT_OUT = re.compile(
    "FN?STENV|FN?SAVE|FLDENV|FRSTOR|FLDCW|V?LDMXCSR|L[FGS]S|STD|S[GIL]DT|STR|SMSW|EXTRQ|INSERTQ"
)
UNUSUAL_OPERANDS = {"SEG_REG", "CR_REG", "DR_REG", "KP1_REG", "XMMP3_VVVV", "ZMMP3_VVVV"}
COMMON = {"MOV", "MOVZX", "MOVSXD", "LEA", "ADD", "SUB", "CMP", "XOR", "MOVSD", "MOVUPS", "ADDSD"}


@cache
def features():
    flags = re.search("^flags.*", Path("/proc/cpuinfo").read_text(), re.MULTILINE)[0].split()
    optional = {name: name.lower() for name in FEATURES.values() if OPTIONAL.fullmatch(name)}
    return {
        *ALWAYS.split(),
        *(name for name, it in (optional | KERNEL_NAMES).items() if it in flags),
    }


def operand_kinds(code):
    return [OPERAND_KINDS[kind] for kind in OpCodeInfo(code).op_kinds()]


@cache
def families():
    """Instructions that go on to the next and leave the stack pointer alone."""
    found = {}
    for code in names_in(Code):
        for family in _families_of(code):
            found.setdefault(family, []).append(code)
    return found


def _families_of(code):
    table, it = OpCodeInfo(code), Instruction()
    it.code = code
    mnemonic, kinds = MNEMONICS[table.mnemonic], operand_kinds(code)
    if (
        not (table.is_instruction and table.mode64 and table.cpl3)
        or it.flow_control != FlowControl.NEXT
        or table.is_stack_instruction
        or table.is_privileged
        or table.is_reserved_nop
        or table.fwait
        or LEFT_OUT.fullmatch(mnemonic)
        or UNUSUAL_OPERANDS.intersection(kinds)
        or not features().issuperset(FEATURES[each] for each in it.cpuid_features())
    ):
        return
    if it.is_string_instruction:
        yield "string"
        return
    operands = " ".join(kinds)
    if mnemonic in COMMON:
        yield "common"
    if table.can_use_lock_prefix:
        yield "atomic"
    if "VSIB" in operands or re.match("V?P?(MASKMOV|COMPRESS|EXPAND)|VMOVDQU.", mnemonic):
        yield "masked"
    if table.encoding == EncodingKind.EVEX or "K_" in operands:
        yield "avx512"
    elif mnemonic.startswith("V"):
        yield "avx2"
    elif "XMM" in operands:
        yield "sse"
    elif mnemonic.startswith("F") or "MM_" in operands:
        yield "x87"
    else:
        yield "general"
