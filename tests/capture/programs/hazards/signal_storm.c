/* A fast timer interrupts calls, returns, system calls and the allocator. */
#include "../hazard.h"

enum { SIGNALS = 2000 };

static volatile long ticks, in_handler;

HANDLER(tick) {
    in_handler = 1;
    if (++ticks == SIGNALS) tick_every(0);
}

NOINLINE static long fibonacci(long n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

int main(void) {
    handle(SIGALRM, tick, SA_RESTART);
    tick_every(50);
    long rounds = 0;
    for (volatile long n = 12; ticks < SIGNALS; rounds++) {
        char *volatile block = malloc(100);
        memset(block, 1, 100);
        CHECK(fibonacci(n) == 144 && getppid() > 0);
        free(block);
        store_to_witness();
    }
    expect("witness", 0, rounds * STORES);
    expect("in_handler", 0, ticks);
}
