/* Each runner waits for the one before, in a way of its own, and then works. Prints the ways. */
#include "common.h"

#include <linux/futex.h>
#include <sched.h>
#include <semaphore.h>

enum { STEPS = 200000 };

#define WAYS(way)                                                                              \
    way(first) way(mutex) way(rwlock) way(spinlock) way(condition) way(semaphore) way(barrier) \
    way(join) way(spin) way(spin_with_pause) way(spin_with_yield) way(test_and_set) way(futex) \
    way(pipe)
#define NUMBER(name) BY_##name,
#define NAME(name) #name,
enum { WAYS(NUMBER) RUNNERS };

static pthread_t runners[RUNNERS];
static pthread_barrier_t start, barrier;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER, guard = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static pthread_spinlock_t spinlock;
static sem_t semaphore;
static struct APART { atomic_int raised; } flags[RUNNERS];
static int ends[2];

static void hold_back(int way) {
    if (way == BY_mutex) pthread_mutex_lock(&mutex);
    if (way == BY_rwlock) pthread_rwlock_wrlock(&rwlock);
    if (way == BY_spinlock) pthread_spin_lock(&spinlock);
}

static void let_go(int way) {
    atomic_int *flag = &flags[way].raised;
    switch (way) {
    case BY_mutex: pthread_mutex_unlock(&mutex); break;
    case BY_rwlock: pthread_rwlock_unlock(&rwlock); break;
    case BY_spinlock: pthread_spin_unlock(&spinlock); break;
    case BY_semaphore: sem_post(&semaphore); break;
    case BY_barrier: pthread_barrier_wait(&barrier); break;
    case BY_pipe: CHECK(write(ends[1], "", 1) == 1); break;
    case BY_condition:
        pthread_mutex_lock(&guard);
        *flag = 1;
        pthread_cond_signal(&condition);
        pthread_mutex_unlock(&guard);
        break;
    case BY_futex:
        *flag = 1;
        syscall(SYS_futex, flag, FUTEX_WAKE_PRIVATE, 1);
        break;
    default: atomic_store_explicit(flag, 1, memory_order_release);
    }
}

static void await(int way) {
    atomic_int *flag = &flags[way].raised;
    char byte;
    switch (way) {
    case BY_mutex: pthread_mutex_lock(&mutex), pthread_mutex_unlock(&mutex); break;
    case BY_rwlock: pthread_rwlock_rdlock(&rwlock), pthread_rwlock_unlock(&rwlock); break;
    case BY_spinlock: pthread_spin_lock(&spinlock), pthread_spin_unlock(&spinlock); break;
    case BY_semaphore: sem_wait(&semaphore); break;
    case BY_barrier: pthread_barrier_wait(&barrier); break;
    case BY_join: pthread_join(runners[way - 1], NULL); break;
    case BY_pipe: CHECK(read(ends[0], &byte, 1) == 1); break;
    case BY_spin: while (!*flag) continue; break;
    case BY_spin_with_pause: while (!*flag) __builtin_ia32_pause(); break;
    case BY_spin_with_yield: while (!*flag) sched_yield(); break;
    case BY_test_and_set: while (!atomic_exchange(flag, 0)) continue; break;
    case BY_futex: while (!*flag) syscall(SYS_futex, flag, FUTEX_WAIT_PRIVATE, 0, NULL); break;
    case BY_condition:
        pthread_mutex_lock(&guard);
        while (!*flag) pthread_cond_wait(&condition, &guard);
        pthread_mutex_unlock(&guard);
    }
}

static void *run(void *argument) {
    long way = (long)argument;
    hold_back(way + 1);
    pthread_barrier_wait(&start);
    await(way);
    work(STEPS);
    if (way + 1 < RUNNERS) let_go(way + 1);
    return NULL;
}

int main(void) {
    const char *names[] = {WAYS(NAME)};
    pthread_barrier_init(&start, NULL, RUNNERS);
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_spin_init(&spinlock, PTHREAD_PROCESS_PRIVATE);
    sem_init(&semaphore, 0, 0);
    CHECK(!pipe(ends));
    for (long way = 0; way < RUNNERS; way++)
        CHECK(!pthread_create(&runners[way], NULL, run, (void *)way));
    for (int way = 0; way < RUNNERS; way++) {
        if (way + 1 != BY_join) CHECK(!pthread_join(runners[way], NULL));
        puts(names[way]);
    }
}
