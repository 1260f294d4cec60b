/* A stack overflow is handled on the program's alternate stack, and other signals are not. */
#include "../hazard.h"

static char alternate[1 << 16];
static sigjmp_buf escape;

static int on_alternate(void) {
    stack_t stack;
    CHECK(sigaltstack(NULL, &stack) == 0 && stack.ss_sp == alternate);
    int within = (uintptr_t)&stack - (uintptr_t)alternate < sizeof alternate;
    CHECK(within == (stack.ss_flags == SS_ONSTACK));
    return within;
}

HANDLER(ordinary) { CHECK(!on_alternate()); }

HANDLER(overflowed) {
    CHECK(on_alternate());
    work();
    siglongjmp(escape, 1);
}

NOINLINE static long descend(long depth) {
    volatile long frame[16] = {depth};
    return depth < 0 ? 0 : descend(depth + 1) + frame[0];
}

static void *overflow(void *unused) {
    stack_t stack = {.ss_sp = alternate, .ss_size = sizeof alternate}, old;
    CHECK(sigaltstack(&stack, &old) == 0 && old.ss_flags == SS_DISABLE);
    raise(SIGUSR1);
    for (volatile int i = 0; i < 2; i++)
        if (!sigsetjmp(escape, 1)) SAY(1, "%ld\n", descend(0));
    work();
    return NULL;
}

int main(void) {
    pthread_attr_t small;
    pthread_t thread;
    handle(SIGUSR1, ordinary, 0);
    handle(SIGSEGV, overflowed, SA_ONSTACK);
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 18);
    CHECK(pthread_create(&thread, &small, overflow, NULL) == 0);
    join(thread);
}
