/* Two threads take turns with no system call, so neither may wait for the other to make one. */
#include "../hazard.h"

enum { TURNS = 20 };

static _Atomic long turn;

static void *take_turns(void *first) {
    for (long mine = (long)first; mine < TURNS; mine += 2) {
        while (turn != mine) __builtin_ia32_pause();
        store_to_witness();
        turn++;
    }
    return NULL;
}

int main(void) {
    pthread_t other = start(take_turns, (void *)1);
    take_turns(0);
    join(other);
    expect("witness", 0, TURNS * STORES);
}
