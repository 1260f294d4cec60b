/* Cancellation unwinds through a signal frame, from a blocking call and from a bare loop. */
#include "../hazard.h"

static pthread_barrier_t ready;

static void clean_up(void *unused) { work(); }

static void *await_cancellation(void *spin) {
    pthread_cleanup_push(clean_up, NULL);
    pthread_barrier_wait(&ready);
    if (spin) pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    for (;;)
        if (!spin) pause();
    pthread_cleanup_pop(0);
}

int main(void) {
    pthread_barrier_init(&ready, NULL, 2);
    for (long i = 0; i < 6; i++) {
        pthread_t thread = start(await_cancellation, (void *)(i % 2));
        pthread_barrier_wait(&ready);
        usleep(10000);
        CHECK(pthread_cancel(thread) == 0 && join(thread) == PTHREAD_CANCELED);
    }
    work();
}
