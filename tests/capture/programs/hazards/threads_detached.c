/* Many detached threads live at once and outlive the main thread. */
#include "../hazard.h"

enum { THREADS = 100 };

static pthread_barrier_t all_started;

static void *wait_then_work(void *unused) {
    pthread_barrier_wait(&all_started);
    work();
    return NULL;
}

int main(void) {
    pthread_barrier_init(&all_started, NULL, THREADS);
    for (int i = 0; i < THREADS; i++) pthread_detach(start(wait_then_work, NULL));
    pthread_exit(NULL);
}
