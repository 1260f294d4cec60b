/* The 128 bytes under the stack pointer outlast new blocks, jumps, system calls and full buffers. */
#include "../hazard.h"

volatile long target;
long sum_red_zone(void);

ASSEMBLY(sum_red_zone,
         ".set n, 1\n.rept 16\nmovq $n, -8 * n(%rsp)\n.set n, n + 1\n.endr\n"
         "mov $2000000, %ecx\n"
         "lea 2f(%rip), %rdx\n"
         "1: mov %rcx, target(%rip)\n"
         "jmp *%rdx\n"
         "2: dec %ecx\n"
         "jnz 1b\n"
         "mov $39, %eax\n" /* getpid */
         "syscall\n"
         "xor %eax, %eax\n"
         ".set n, 1\n.rept 16\nadd -8 * n(%rsp), %rax\n.set n, n + 1\n.endr\n"
         "ret");

int main(void) {
    CHECK(sum_red_zone() == 16 * 17 / 2);
    expect("target", 0, 2000000);
}
