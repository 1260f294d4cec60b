/* Every setting of the status and direction flags outlasts accesses and each kind of branch. */
#include "../hazard.h"

enum { FLAGS = 0xcd5, ROUNDS = 5000 };

volatile long target;
long carry_flags(long flags, long system_call);

ASSEMBLY(carry_flags,
         "push %rdi\n"
         "popf\n"
         "mov %rdi, target(%rip)\n"
         "jmp 1f\n"
         "1: lea 2f(%rip), %rax\n"
         "jmp *%rax\n"
         "2: call 5f\n"
         "lea 5f(%rip), %rax\n"
         "call *%rax\n"
         "jo 3f\n"
         "3: mov %rsi, %rcx\n"
         "jrcxz 4f\n"
         "mov $39, %eax\n" /* getpid */
         "syscall\n"
         "4: pushf\n"
         "pop %rax\n"
         "cld\n"
         "5: ret");

int main(void) {
    long calls = 0;
    for (int round = 0; round < ROUNDS; round++) {
        long flags = 0;
        do {
            CHECK((carry_flags(flags, round == 0) & FLAGS) == flags);
            calls++;
        } while ((flags = (flags - FLAGS) & FLAGS)); /* the next subset */
    }
    expect("target", 0, calls);
}
