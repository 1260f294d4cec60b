/* Only a signal ends these loops, which touch no memory. Its handler jumps away, or exits. */
#include "../hazard.h"

enum { ESCAPES = 50 };

static sigjmp_buf escape;
static volatile int escapes;

HANDLER(leave) {
    tick_every(0);
    work();
    if (++escapes == ESCAPES) exit(0);
    siglongjmp(escape, 1);
}

int main(void) {
    handle(SIGALRM, leave, 0);
    sigsetjmp(escape, 1);
    ualarm(1000, 0);
    if (escapes % 2) __asm__ volatile("1: jmp 1b");
    __asm__ volatile("lea 1f(%%rip), %%rax\n1: jmp *%%rax" ::: "rax");
}
