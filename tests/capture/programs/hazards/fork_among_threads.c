/* One thread forks while another runs; the child starts a thread of its own. */
#include "../hazard.h"

static volatile int stop;

static void *stay_busy(void *unused) {
    long rounds = 0;
    for (; !stop; rounds++) store_to_witness(), sched_yield();
    expect("witness", 0, rounds * STORES);
    return NULL;
}

static void *fork_some(void *unused) {
    for (int i = 0; i < 5; i++) {
        pid_t child = fork();
        if (child == 0) {
            join(start(work_in_thread, NULL));
            work();
            _exit(i);
        }
        CHECK(status_of(child) == i);
    }
    return NULL;
}

int main(void) {
    pthread_t busy = start(stay_busy, NULL);
    join(start(fork_some, NULL));
    stop = 1;
    join(busy);
}
