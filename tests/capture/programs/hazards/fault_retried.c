/* A write barrier: stores fault, the handler unprotects the page, and each store counts once. */
#include "../hazard.h"

ALIGNED(PAGE) char guarded[2 * PAGE];
static volatile int faults;

HANDLER(unprotect) {
    faults++;
    void *page = (void *)((uintptr_t)info->si_addr & -PAGE);
    CHECK(mprotect(page, PAGE, PROT_READ | PROT_WRITE) == 0);
}

int main(void) {
    handle(SIGSEGV, unprotect, 0);
    for (int i = 0; i < 10; i++) {
        CHECK(mprotect(guarded, sizeof guarded, PROT_READ) == 0);
        __asm__ volatile("movq $1, guarded(%%rip)\n"
                         "incq (%0)" ::"r"(guarded + PAGE) : "memory", "cc");
    }
    CHECK(faults == 20);
    expect("guarded", 10, 20);
}
