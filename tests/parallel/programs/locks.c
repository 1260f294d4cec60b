/* One lock that four threads fight for, one each that nobody else wants, and an uneven barrier. */
#include "common.h"

enum { THREADS = 4, TURNS = 50, STEPS = 2000 };

static APART pthread_mutex_t busy = PTHREAD_MUTEX_INITIALIZER;
static struct APART { pthread_mutex_t lock; } quiet[THREADS];
static APART pthread_barrier_t start, uneven;

static void *run(void *argument) {
    long me = (long)argument;
    for (int turn = 0; turn < TURNS; turn++) {
        pthread_mutex_lock(&quiet[me].lock);
        pthread_mutex_unlock(&quiet[me].lock);
    }
    pthread_barrier_wait(&start);
    for (int turn = 0; turn < TURNS; turn++) {
        pthread_mutex_lock(&busy);
        work(STEPS);
        pthread_mutex_unlock(&busy);
        work(STEPS);
    }
    pthread_barrier_wait(&start);
    for (int turn = 0; turn < TURNS; turn++) {
        work(me == 2 ? 4 * STEPS : STEPS);
        pthread_barrier_wait(&uneven);
    }
    return NULL;
}

int main(void) {
    pthread_barrier_init(&start, NULL, THREADS);
    pthread_barrier_init(&uneven, NULL, THREADS);
    in_threads(THREADS, run);
}
