/* Teams of short-lived threads take a lock often, and so never fill a chunk of records. */
#include <pthread.h>

enum { TEAMS = 10, THREADS = 4, ROUNDS = 2000, STORES = 2000 };
volatile long own[THREADS][STORES], total;
pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void *work(void *number) {
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < STORES; i++) own[(long)number][i] = round;
        pthread_mutex_lock(&lock);
        total++;
        pthread_mutex_unlock(&lock);
    }
    return 0;
}

int main(void) {
    pthread_t threads[THREADS];
    for (int team = 0; team < TEAMS; team++) {
        for (long i = 0; i < THREADS; i++) pthread_create(threads + i, 0, work, (void *)i);
        for (long i = 0; i < THREADS; i++) pthread_join(threads[i], 0);
    }
}
