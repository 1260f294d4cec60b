#ifndef __cplusplus
#define _GNU_SOURCE
#include <stdatomic.h>
#endif
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CHECK(condition)                                                    \
    do {                                                                    \
        if (!(condition)) {                                                 \
            fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition); \
            exit(1);                                                        \
        }                                                                   \
    } while (0)

/* Nothing else lies in the same 128 bytes as the end of such a struct. */
#define APART __attribute__((aligned(128)))

/* Takes simulated time: a load and a store for each step, to a line that is the thread's own. */
__attribute__((noinline, unused)) static void work(long steps) {
    volatile long scratch = 0;
    while (steps--) scratch = scratch + 1;
}

/* Runs body(0) to body(count - 1), each in a new thread, and waits for them. */
static inline void in_threads(long count, void *body(void *)) {
    pthread_t threads[count];
    for (long t = 0; t < count; t++) CHECK(!pthread_create(&threads[t], NULL, body, (void *)t));
    for (long t = 0; t < count; t++) CHECK(!pthread_join(threads[t], NULL));
}
