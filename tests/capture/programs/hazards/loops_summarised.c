/* Loops long enough to be counted rather than recorded: across variables, into faults, and with
 * addresses that only seem to advance evenly. */
#include "../hazard.h"

__asm__(".bss\n.balign 4096\n"
        ".macro variable name, size\n"
        ".globl \\name\n.type \\name, @object\n.size \\name, \\size\n\\name: .zero \\size\n"
        ".endm\n"
        "variable source, 16384\nvariable guarded, 16384\n"
        "variable left, 8000\nvariable right, 800\n"
        "variable window, 256\nvariable beyond, 4096\n"
        ".text");
extern char source[], guarded[], left[], window[];

HANDLER(unprotect) {
    CHECK(mprotect((void *)((uintptr_t)info->si_addr & -PAGE), PAGE, PROT_READ | PROT_WRITE) == 0);
}

/* The store in the middle of an iteration faults. The loop uses the translator's two registers. */
void copy(char *to, char *from, long words);
ASSEMBLY(copy, "mov %rdi, %r10\nxor %r11d, %r11d\n"
               "1: mov (%rsi,%r11,8), %rax\nmov %rax, (%r10)\nmov (%rsi,%r11,8), %rax\n"
               "add $8, %r10\nadd $1, %r11\ncmp %rdx, %r11\njne 1b\nret");

void read_down(char *start, long words);
ASSEMBLY(read_down, "1: mov -8(%rdi,%rsi,8), %rax\nsub $1, %rsi\njnz 1b\nret");

/* The index wraps at 256. */
void read_round(char *start, long count);
ASSEMBLY(read_round, "xor %eax, %eax\n1: mov (%rdi,%rax), %cl\nadd $1, %al\nsub $1, %rsi\njnz 1b\nret");

/* The step shrinks: offsets 0, 90, 179, 267... */
void read_slowing(char *start, long step);
ASSEMBLY(read_slowing, "1: mov (%rdi), %cl\nadd %rsi, %rdi\nsub $1, %rsi\njnz 1b\nret");

int main(void) {
    handle(SIGSEGV, unprotect, 0);
    CHECK(mprotect(guarded, 4 * PAGE, PROT_READ) == 0);
    copy(guarded, source, 2048);
    expect("source", 2 * 2048, 0);
    expect("guarded", 0, 2048);

    read_down(left, 1100);
    expect("left", 1000, 0);
    expect("right", 100, 0);

    read_round(window, 100000);
    read_slowing(window, 90);
    expect("window", 100000 + 3, 0);
    expect("beyond", 90 - 3, 0);
}
