/* The process exits while one thread sleeps and another spins. What they did before counts. */
#include "../hazard.h"

static pthread_barrier_t worked;

static void *linger(void *spin) {
    work();
    pthread_barrier_wait(&worked);
    for (;;)
        if (!spin) pause();
    return NULL;
}

int main(void) {
    pthread_barrier_init(&worked, NULL, 3);
    start(linger, NULL);
    start(linger, &worked);
    pthread_barrier_wait(&worked);
}
