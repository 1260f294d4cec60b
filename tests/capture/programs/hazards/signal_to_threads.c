/* Each of several busy threads is sent signals of its own. */
#include "../hazard.h"

enum { THREADS = 3, SIGNALS = 20 };

static __thread volatile long received;
static int acknowledged[2];

HANDLER(receive) {
    received++;
    CHECK(write(acknowledged[1], "", 1) == 1);
}

static void *stay_busy(void *unused) {
    long rounds = 0;
    for (; received < SIGNALS; rounds++) store_to_witness(), sched_yield();
    expect("witness", 0, rounds * STORES);
    return NULL;
}

int main(void) {
    pthread_t threads[THREADS];
    CHECK(pipe(acknowledged) == 0);
    handle(SIGUSR1, receive, 0);
    for (int i = 0; i < THREADS; i++) threads[i] = start(stay_busy, NULL);
    for (int i = 0; i < THREADS * SIGNALS; i++) {
        char byte;
        CHECK(pthread_kill(threads[i % THREADS], SIGUSR1) == 0);
        CHECK(read(acknowledged[0], &byte, 1) == 1);
    }
    for (int i = 0; i < THREADS; i++) join(threads[i]);
    CHECK(received == 0);
}
