/* Signals land anywhere in a long block. The handler must see the program's own registers, flags
 * and instruction pointer, the block must keep them, and no access may be lost or repeated. */
#include "../hazard.h"

enum { SIGNALS = 300, CARRY = 1, PATTERN = 0x1000 };

volatile long target, rounds, inside, stop, saved[16];
extern char spin_end[];
void spin(void);

/* In the order of ucontext's gregs, which has rsp after them. */
#define EACH_REGISTER ".set n, 0\n.irp r, r8,r9,r10,r11,r12,r13,r14,r15,rdi,rsi,rbp,rbx,rdx,rax,rcx\n"
#define NEXT "\n.set n, n + 1\n.endr\n"

ASSEMBLY(spin,
         ".irp r, rbx,rbp,r12,r13,r14,r15\npush %\\r\n.endr\n"
         EACH_REGISTER "mov $0x1000 + n, %\\r" NEXT
         "movq %rax, %xmm7\n"
         "movq $42, -128(%rsp)\n"
         "stc\n"
         "movq $1, inside(%rip)\n"
         "1:\n"
         ".rept 4\n" EACH_REGISTER "mov %\\r, target(%rip)" NEXT ".endr\n"
         "incq rounds(%rip)\n" /* inc and dec keep the carry */
         "incq stop(%rip)\n"
         "decq stop(%rip)\n"
         "jz 1b\n"
         "movq $0, inside(%rip)\n"
         EACH_REGISTER "mov %\\r, saved + 8 * n(%rip)" NEXT
         "movq %xmm7, %rax\n"
         "adc -128(%rsp), %rax\n"
         "mov %rax, saved + 8 * 15(%rip)\n"
         ".irp r, r15,r14,r13,r12,rbp,rbx\npop %\\r\n.endr\n"
         "ret\n"
         "spin_end:");

HANDLER(inspect) {
    static int seen;
    if (!inside) return;
    greg_t *registers = REGISTERS(context);
    CHECK(registers[REG_RIP] >= (greg_t)spin && registers[REG_RIP] < (greg_t)spin_end);
    CHECK(registers[REG_EFL] & CARRY);
    for (int n = 0; n < 15; n++) CHECK(registers[n] == PATTERN + n);
    __asm__ volatile("pxor %%xmm7, %%xmm7" ::: "xmm7");
    if (++seen == SIGNALS) {
        tick_every(0);
        stop = 1000;
    }
}

int main(void) {
    handle(SIGALRM, inspect, 0);
    tick_every(100);
    spin();
    for (int n = 0; n < 15; n++) CHECK(saved[n] == PATTERN + n);
    CHECK(saved[15] == PATTERN + REG_RAX + 42 + CARRY);
    expect("target", 0, 4 * 15 * rounds);
}
