"""The work behind each access, for code whose answers can be worked out by hand."""

import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from toolchain import need

from whymiss.symbols.work import Work, work_at
from whymiss.symbols.x86.computing import iteration_cycles, path_without_accesses
from whymiss.symbols.x86.workload import work_of

START = 0x1000
REPEAT = "dec rcx; jnz 1b"


@pytest.fixture
def assemble(tmp_path):
    need("as", "objcopy")

    def assemble(text):
        source = f".intel_syntax noprefix\n{text}\n"
        subprocess.run(["as", "-o", "a.o"], input=source, text=True, cwd=tmp_path, check=True)
        subprocess.run(["objcopy", "-Obinary", "-j.text", "a.o"], cwd=tmp_path, check=True)
        return (tmp_path / "a.o").read_bytes()

    return assemble


@pytest.fixture
def works(assemble):
    """Of each instruction that touches memory, in order."""
    return lambda text: [work for _, work in sorted(work_of(assemble(text), START).items())]


def test_a_block_is_shared_equally_among_its_accesses(works):
    load, modify = works(f"1: mov rax, [rsi]; add [rdi], rax; add rsi, 8; add rdi, 8; {REPEAT}")
    assert load == modify
    assert load.instructions == 6 / 3  # the read-modify-write is two accesses
    assert load.iterations == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    ("instruction", "flops"),
    [
        ("addsd xmm0, [rsi]", 1),
        ("mulps xmm0, [rsi]", 4),
        ("vdivpd ymm0, ymm1, [rsi]", 4),
        ("vfmadd231sd xmm0, xmm1, [rsi]", 2),
        ("vfnmsub132ps zmm0, zmm1, [rsi]", 32),
        ("fadd qword ptr [rsi]", 1),
        ("movsd xmm0, [rsi]", 0),
        ("pminsd xmm0, [rsi]", 0),
        ("andpd xmm0, [rsi]", 0),
    ],
)
def test_flops(works, instruction, flops):
    assert works(instruction)[0].flops == flops


@pytest.mark.parametrize(
    ("body", "cycles"),
    [
        ("addsd xmm0, [rsi]", 4),
        ("mulsd xmm0, xmm1; addsd xmm0, [rsi]", 8),
        ("addsd xmm0, [rsi]; addsd xmm1, [rsi + 8]", 4),  # two sums run side by side
        ("movsd xmm0, [rsi]; mulsd xmm0, xmm0", 1),  # only the counters carry over
        ("movsd xmm0, [rdi]; addsd xmm0, [rsi]; movsd [rdi], xmm0", 5 + 4),
        ("mov rax, [rip + 9f]; imul rax, rax; mov [rip + 9f], rax", 5 + 3),
        ("mov rax, [rax]", 5),
        ("shr rax, 3; mov rax, [rdi + rax * 8]", 1 + 5),
    ],
)
def test_the_chain_from_one_iteration_to_the_next(works, body, cycles):
    found = works(f"1: {body}; add rsi, 16; {REPEAT}; 9:")
    assert sum(work.chain for work in found) == pytest.approx(cycles)


@pytest.mark.parametrize(
    ("body", "dependent"),
    [
        ("mov rax, [rax]", [1]),
        ("add rbx, [rax + 8]; mov rax, [rax]", [1, 1]),  # the first to touch a node misses
        ("mov rdx, [rax + 8]; add rbx, [rdi + rdx]; mov rax, [rax]", [1, 0, 1]),
        ("mov rdx, [rsi]; add rbx, [rdi + rdx]; add rsi, 8", [0, 0]),  # a gather
        ("imul rax, rdx; add rbx, [rdi + rax]", [0]),
        ("mov rax, [rax]; mov rbx, [rbx]", [0.5, 0.5]),
        ("cmp rdi, [rax]; jb 2f; mov rax, [rax + 8]; jmp 3f; 2: mov rax, [rax + 16]; 3:", [1] * 3),
    ],
)
def test_dependent_loads(works, body, dependent):
    assert [work.dependent for work in works(f"1: {body}; {REPEAT}")] == dependent


def test_an_arm_without_accesses_counts_half_and_its_join_in_full(works):
    (load,) = works(f"1: cmp rax, [rsi]; jb 2f; inc rdx; inc rbx; 2: add rsi, 8; {REPEAT}")
    assert (load.instructions, load.guesses) == (2 + 2 / 2 + 3, 1)


@pytest.mark.parametrize(("reset", "restarts"), [("pxor xmm0, xmm0", True), ("nop", False)])
def test_a_sum_that_is_begun_afresh_names_the_loop_round_it(works, reset, restarts):
    inner, outer = works(
        f"0: {reset}; mov ecx, 9; 1: addsd xmm0, [rsi]; add rsi, 8; {REPEAT};"
        "movsd [rdi], xmm0; add rdi, 8; dec rdx; jnz 0b"
    )
    assert outer.loop == START < inner.loop
    assert inner.outer == (START if restarts else 0)


def test_atomic_and_non_temporal_stores(works):
    found = works("lock inc qword ptr [rdi]; xchg [rdi], rax; movntdq [rdi], xmm0; mov [rdi], rax")
    assert [(work.atomic, work.streaming) for work in found] == [(1, 0), (1, 0), (0, 1), (0, 0)]


@pytest.mark.parametrize(
    ("body", "cycles"),
    [
        ("imul rax, rax; add rax, rdx", 3 + 1),
        ("nop; " * 10, 12 // 4),
        ("movapd xmm1, xmm0; divsd xmm1, xmm0; movapd xmm2, xmm0; sqrtpd xmm2, xmm0", 4 + 6),
        ("imul rax, rax; js 2f; inc qword ptr [rdi]; 2:", 3),
        ("add rax, [rdi]", None),
        ("call 1b", None),
        ("js 2f; push rax; 2: pop rax", None),
    ],
)
def test_loops_that_can_go_round_without_memory(assemble, body, cycles):
    path = path_without_accesses(assemble(f"1: {body}; {REPEAT}"), START)
    assert (iteration_cycles(path) if path else None) == cycles


def test_such_a_loop_is_not_counted_again_with_the_accesses_round_it(works):
    (load,) = works(f"mov rax, [rsi]; 1: imul rax, rax; {REPEAT}")
    assert load.instructions == 1


def test_code_that_cannot_be_read_gets_the_default(tmp_path):
    (tmp_path / "text").write_text("not a program, though it is long enough to hold a header. " * 3)
    for path in "[vdso]", "", str(tmp_path / "text"):
        assert work_at(path, START) == Work()
    assert work_at("/bin/sh", 0) == work_at("/bin/sh", 1 << 60) == Work()


JUMPS = st.builds(bytes, st.tuples(st.sampled_from([0x74, 0x75, 0xEB]), st.integers(0, 255)))
PIECES = st.sampled_from([b"\x48\x8b\x00", b"\x48\x01\x07", b"\x48\xff\xc0", b"\x90", b"\xc3"])


@given(st.lists(JUMPS | PIECES | st.binary(max_size=6), max_size=120).map(b"".join))
def test_any_bytes_give_amounts_that_make_sense(code):
    for address, work in work_of(code, START).items():
        assert START <= address < START + len(code)
        assert work.instructions > 0
        assert min(work) >= 0
        assert work.dependent <= 1


def test_state_in_memory_chains_one_call_to_the_next(works):
    def chain(body):
        return sum(work.chain for work in works(f"{body}; ret"))

    assert chain("imul rcx, [rdi]; add rcx, 1; mov [rdi], rcx") == pytest.approx(5 + 3 + 1)
    assert chain("imul rcx, [rdi]; add rcx, 1; mov [rsi], rcx") == 0


def test_calls_are_told_from_other_stores(works):
    assert [work.calls for work in works(f"1: mov [rbx], rax; call rbp; {REPEAT}")] == [0, 1]
