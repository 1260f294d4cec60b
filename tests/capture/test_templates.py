"""Any bytes at all translate to well-formed code that keeps the flags."""

import random
from inspect import getmembers, isdatadescriptor
from operator import attrgetter

import pytest
from iced_x86 import Decoder, Mnemonic, OpKind

from whymiss.capture.choices import NO_EXTRAS, Extra
from whymiss.capture.x86 import assembler, glue
from whymiss.capture.x86.bare.templates import VERBATIM, make_bare_template, make_verbatim_or_bare
from whymiss.capture.x86.decoding import decode_run
from whymiss.capture.x86.steps import Flow, Template
from whymiss.capture.x86.templates import Builder, make_template
from whymiss.events.records import Kind

PC = 0x5555_0000_0000
OPENINGS = "", "0f", "66", "f3", "64", "67", "4d", "660f38", "c5", "c4e2", "c4c2", "62f1", "62d27d"


def first_step(code):
    return decode_run(code.ljust(15, b"\0"), PC, PC + 1, (), volatile=False)[0]


@pytest.mark.parametrize("opening", OPENINGS)
def test_random_instructions(opening):
    generator = random.Random(opening)
    for _ in range(3000):
        code = bytes.fromhex(opening) + generator.randbytes(14)
        original = Decoder(64, code, ip=PC).decode()
        template = first_step(code).template
        if template.flow != Flow.NEXT or original.mnemonic == Mnemonic.PAUSE:
            continue
        translated = list(Decoder(64, template.code))
        assert sum(each.len for each in translated) == len(template.code), code.hex()
        assert not any(each.is_invalid or each.is_ip_rel_memory_operand for each in translated)
        changing_flags = [each.code for each in translated if each.rflags_modified]
        assert changing_flags == [original.code] * bool(original.rflags_modified), code.hex()


@pytest.mark.parametrize("extras", [NO_EXTRAS, Extra.VALUE | Extra.STACK_POINTER])
def test_a_template_made_from_its_like_is_the_one_built_afresh(extras):
    generator = random.Random(int(extras))
    fields = attrgetter(*dict(getmembers(Template, isdatadescriptor)))
    for opening in [*OPENINGS, "f0", "48", "0f38", "f20f38"] * 600:
        # Few displacements and bases, so that instructions are often alike.
        rest = generator.choice([b"\0", b"\x08"]) * 13
        code = bytes.fromhex(opening) + generator.randbytes(2) + rest
        instruction = Decoder(64, code, ip=PC).decode()
        arguments = instruction, code[: instruction.len], extras, True
        assert fields(make_template(*arguments)) == fields(Builder(*arguments).build()), code.hex()


@pytest.mark.parametrize("opening", [*OPENINGS, "65", "49", "4a", "f390", "f3480fae"])
def test_what_bare_code_copies_at_a_glance_needs_no_more(opening):
    generator = random.Random(opening)
    for _ in range(500):
        code = bytes.fromhex(opening) + generator.randbytes(14)
        instruction = Decoder(64, code, ip=PC).decode()
        original = code[: instruction.len]
        if make_verbatim_or_bare(instruction, original) is VERBATIM:
            full = make_bare_template(instruction, original)
            assert (full.code, full.flow, full.needs) == (original, Flow.NEXT, set()), code.hex()


@pytest.mark.parametrize(
    ("code", "accesses"),
    [
        pytest.param("48 8b 07", [(Kind.LOAD, 8)], id="mov rax, [rdi]"),
        pytest.param("01 07", [(Kind.MODIFY, 4)], id="add [rdi], eax"),
        pytest.param("48 8d 07", [], id="lea rax, [rdi]"),
        pytest.param("0f 1f 00", [], id="nop [rax]"),
        pytest.param("8f 00", [(Kind.LOAD, 8), (Kind.STORE, 8)], id="pop [rax]"),
        pytest.param("ff 10", [(Kind.LOAD, 8), (Kind.CALL, 8)], id="call [rax]"),
        pytest.param("c3", [(Kind.RETURN, 8)], id="ret"),
        pytest.param("0f 2b 07", [(Kind.STREAM, 16)], id="movntps [rdi], xmm0"),
        pytest.param("0f 18 08", [(Kind.PREFETCH, 1)], id="prefetcht0 [rax]"),
        pytest.param("f3 48 a5", [(Kind.LOAD, 8), (Kind.STORE, 8)], id="rep movsq"),
        pytest.param("62 f1 7c 58 58 00", [(Kind.LOAD, 4)], id="vaddps zmm0, zmm0, [rax]{1to16}"),
        pytest.param("c4 e2 ed 92 04 c8", [(Kind.LOAD, 8)] * 4, id="vgatherdpd ymm0"),
    ],
)
def test_accesses(code, accesses):
    holes = first_step(bytes.fromhex(code)).template.tag_holes
    assert [(hole.kind, hole.size) for hole in holes] == accesses


@pytest.mark.parametrize("size", range(8))
def test_padding_is_made_of_nops(size):
    code = assembler.nop(size)
    assert len(code) == size
    assert all(each.mnemonic == Mnemonic.NOP for each in Decoder(64, code))


@pytest.mark.parametrize(
    "test", [glue.FLAGLESS_LIMIT_CHECK, glue.guard(PC), glue.verify(PC, b"abcd")]
)
def test_glue_keeps_the_flags(test):
    code = test.before + glue.NO_DISPLACEMENT + test.after
    instructions = list(Decoder(64, code))
    assert not any(each.is_invalid or each.rflags_modified for each in instructions)
    starts = {each.ip for each in instructions}
    branches = [each for each in instructions if each.op0_kind == OpKind.NEAR_BRANCH64]
    assert {each.near_branch_target for each in branches} <= starts
