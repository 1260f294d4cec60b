"""The access before a sampled address, in code from the assembler. `here` marks that address."""

import subprocess

import pytest
from iced_x86 import Register
from toolchain import need

from whymiss.capture.x86.stalls import BIAS, THREAD, Function, Sum
from whymiss.events.records import Kind

RAX, RBX, RDX, RDI, RSP, R8 = (
    getattr(Register, n) for n in ("RAX", "RBX", "RDX", "RDI", "RSP", "R8")
)


@pytest.fixture
def stall(tmp_path):
    need("as", "objcopy")

    def find(code):
        source = f".intel_syntax noprefix\nstart: {code}; ret\n.byte here - start\n"
        subprocess.run(["as", "-o", tmp_path / "o"], input=source.encode(), check=True)
        subprocess.run(["objcopy", "-O", "binary", "-j", ".text", tmp_path / "o"], check=True)
        *machine_code, here = (tmp_path / "o").read_bytes()
        return Function(bytes(machine_code), 0x1000).stall_before(0x1000 + here)

    return find


@pytest.mark.parametrize(
    ("code", "address"),
    [
        ("addsd xmm0, [rbx + rdx*8 - 16]; here:", Sum({RBX: 1, RDX: 8}, -16)),
        ("mov [rdi + rdi*2], eax; here:", Sum({RDI: 3})),
        ("mov eax, [rip + 32]; here:", Sum({BIAS: 1}, 0x1000 + 6 + 32)),
        ("lea rax, [r8 + rdx*4]; mov rax, [rax + 8]; here:", Sum({R8: 1, RDX: 4}, 8)),
        ("mov rax, rdx; shl rax, 6; add rax, r8; mov eax, [rax]; here:", Sum({R8: 1, RDX: 64})),
        ("mov eax, fs:[rbx*4 - 64]; here:", Sum({THREAD: 1, RBX: 4}, -64)),
        ("mov rax, fs:0; mov rax, [rax + rbx - 64]; here:", Sum({THREAD: 1, RBX: 1}, -64)),
        ("push rbx; here:", Sum({RSP: 1})),
        ("pop rbx; here:", Sum({RSP: 1}, -8)),
        ("cmp [rbx], eax; jne start; here:", Sum({RBX: 1})),
        ("nop; here: add rbx, 4; cmp [rbx], eax; jne here", Sum({RBX: 1})),
        ("nop; here: rep stosq", Sum({RDI: 1})),
    ],
)
def test_an_address_is_rebuilt_from_the_registers_that_are_left(stall, code, address):
    assert stall(code).address == address


@pytest.mark.parametrize(
    ("code", "inside"),
    [
        ("and eax, 255; mov rax, [r8 + rax*8 - 8]; here:", Sum({R8: 1})),
        ("mov eax, [0x601040 + rax*4]; here:", Sum({}, 0x601040)),
        ("mov rax, fs:[rax*8 - 64]; here:", Sum({THREAD: 1}, -64)),
        ("vgatherdpd ymm0, [rbx + xmm1*8], ymm2; here:", Sum({RBX: 1})),
        ("1: mov rax, [rax + 8]; here: test rax, rax; jne 1b", Sum({RAX: 1})),
        # The index that made the address has been overwritten since.
        ("lea rax, [r8 + rdx*8]; xor edx, edx; mov rax, [rax]; here:", Sum({R8: 1})),
        # Another way leads to the load, and may have made the address otherwise.
        ("je 1f; lea rax, [r8 + 8]; 1: mov rax, [rax]; here:", Sum({})),
        # What is loaded is another variable's address.
        ("1: mov rax, rbx; xor rax, rdx; mov rax, [rax]; here: dec ecx; jne 1b", Sum({})),
    ],
)
def test_a_load_that_overwrote_its_address_gives_at_most_a_variable(stall, code, inside):
    found = stall(code)
    assert (found.address, found.inside) == (None, inside)


def test_a_base_that_was_loaded_can_be_loaded_again(stall):
    found = stall("mov rax, [rbx + 16]; mov rax, [rax + rdx*8]; here:")
    assert (found.address, found.inside, found.pointer) == (None, None, Sum({RBX: 1}, 16))


@pytest.mark.parametrize(
    "code",
    [
        "lea rax, [rbx + 8]; here:",
        "add rax, rbx; here: mov rax, [rbx]",
        "call [rbx]; here:",
        "here: mov rax, [rbx]",
        "mov rax, [rbx]; here: dec ecx; jne here",
    ],
)
def test_other_instructions_are_no_stall(stall, code):
    assert stall(code) is None


def test_a_stall_has_the_instruction_its_kind_and_its_size(stall):
    instruction, access, *_ = stall("nop; add word ptr [rbx], 1; here:")
    assert (instruction, access.kind, access.size) == (0x1001, Kind.MODIFY, 2)
