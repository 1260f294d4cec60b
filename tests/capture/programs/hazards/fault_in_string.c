/* `rep movsb` faults half way, and goes on from there. */
#include "../hazard.h"

static char *source, *destination;

HANDLER(unprotect) {
    greg_t *registers = REGISTERS(context);
    long done = 2 * PAGE - registers[REG_RCX];
    CHECK(done >= 0 && done <= PAGE);
    CHECK(registers[REG_RSI] == (greg_t)source + done);
    CHECK(registers[REG_RDI] == (greg_t)destination + done);
    CHECK(mprotect(destination + PAGE, PAGE, PROT_READ | PROT_WRITE) == 0);
    work();
}

int main(void) {
    char *from = source = map(2 * PAGE, PROT_READ | PROT_WRITE);
    char *to = destination = map(2 * PAGE, PROT_READ | PROT_WRITE);
    long count = 2 * PAGE;
    for (int i = 0; i < count; i++) source[i] = i % 251;
    CHECK(mprotect(destination + PAGE, PAGE, PROT_NONE) == 0);
    handle(SIGSEGV, unprotect, 0);
    __asm__ volatile("rep movsb" : "+S"(from), "+D"(to), "+c"(count)::"memory");
    CHECK(memcmp(source, destination, 2 * PAGE) == 0);
    work();
}
