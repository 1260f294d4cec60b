/* A SIGSEGV handler reads the faulting context, repairs a register and resumes. */
#include "../hazard.h"

volatile long before, repaired, after;
extern char faulting[];
long attempt(void);

ASSEMBLY(attempt,
         "mov $16, %edi\n"
         "mov $1, %eax\n"
         "mov $2, %ecx\n"
         "mov $3, %edx\n"
         "mov %rax, before(%rip)\n"
         "stc\n"
         "faulting: mov %rcx, (%rdi)\n"
         "mov %rax, after(%rip)\n"
         "adc %rdx, %rax\n"
         "ret");

HANDLER(repair) {
    greg_t *registers = REGISTERS(context);
    CHECK(info->si_addr == (void *)16 && info->si_code == SEGV_MAPERR);
    CHECK(registers[REG_RIP] == (greg_t)faulting && (registers[REG_EFL] & 1));
    CHECK(registers[REG_RAX] == 1 && registers[REG_RCX] == 2 && registers[REG_RDX] == 3);
    registers[REG_RDI] = (greg_t)&repaired;
    registers[REG_RDX] = 40;
}

int main(void) {
    handle(SIGSEGV, repair, 0);
    for (int i = 0; i < 10; i++) CHECK(attempt() == 1 + 40 + 1);
    expect("before", 0, 10);
    expect("repaired", 0, 10);
    expect("after", 0, 10);
}
