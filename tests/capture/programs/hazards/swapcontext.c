/* Coroutines on heap stacks: calls and returns do not nest. */
#include "../hazard.h"

enum { COROUTINES = 3, TURNS = 20, STACK = 1 << 16 };

static ucontext_t scheduler, coroutines[COROUTINES];

static void run(int self) {
    for (int turn = 0; turn < TURNS; turn++) {
        SAY(1, "%d %d\n", self, turn);
        work();
        swapcontext(&coroutines[self], &scheduler);
    }
}

int main(void) {
    for (int i = 0; i < COROUTINES; i++) {
        getcontext(&coroutines[i]);
        coroutines[i].uc_stack = (stack_t){.ss_sp = malloc(STACK), .ss_size = STACK};
        coroutines[i].uc_link = &scheduler;
        makecontext(&coroutines[i], (void (*)(void))run, 1, i);
    }
    for (int i = 0; i < COROUTINES * (TURNS + 1); i++)
        swapcontext(&scheduler, &coroutines[i % COROUTINES]);
    work();
}
