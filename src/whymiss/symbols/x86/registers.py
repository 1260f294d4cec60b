"""Registers by their DWARF numbers (System V x86-64 psABI, figure 3.36)."""

NAMES = ["rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp"]
NAMES += [f"r{number}" for number in range(8, 16)] + ["rip"]
RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP = range(8)
RIP = 16
XMM0 = 17
CALLEE_SAVED = (RBX, RBP, 12, 13, 14, 15)
WORD_MASK = 2**64 - 1
