/* Illegal instructions, breakpoints and division by zero are reported at their own addresses. */
#include "../hazard.h"

extern char illegal[], undefined[], trapped[], dividing[];
void attempt(void);

ASSEMBLY(attempt,
         "xor %ecx, %ecx\n"
         "illegal: ud2\n"
         "undefined: .byte 0x06, 0x90\n" /* push %es, which 64-bit mode lacks */
         "int3\n"
         "trapped: nop\n"
         "dividing: div %ecx\n"
         "ret");

HANDLER(step_over) {
    static int count;
    char *expected[] = {illegal, undefined, trapped, dividing};
    greg_t *registers = REGISTERS(context);
    SAY(1, "signal %d, code %d\n", number, info->si_code);
    CHECK(registers[REG_RIP] == (greg_t)expected[count]);
    if (number != SIGTRAP) {
        CHECK(info->si_addr == expected[count]);
        registers[REG_RIP] += 2;
    }
    count++;
    work();
}

int main(void) {
    handle(SIGILL, step_over, 0);
    handle(SIGTRAP, step_over, 0);
    handle(SIGFPE, step_over, 0);
    attempt();
    work();
}
