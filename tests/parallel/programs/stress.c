/* Threads mix locks, blocking calls and short-lived threads, as the seed argv[1] has it. */
#include "common.h"

#include <linux/futex.h>
#include <poll.h>
#include <sched.h>
#include <semaphore.h>
#include <time.h>

enum { THREADS = 6, ROUNDS = 4, ACTIONS = 25 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_spinlock_t spinlock;
static pthread_barrier_t barrier;
static sem_t seats;
static atomic_int own_lock, tickets, serving;
static atomic_long actions;
static int ends[2], first_seed;

static void *raise_flag(void *flag) {
    work(100);
    *(atomic_int *)flag = 1;
    syscall(SYS_futex, flag, FUTEX_WAKE_PRIVATE, 1);
    return NULL;
}

static void *announce(void *flag) {
    pthread_mutex_lock(&mutex);
    *(atomic_int *)flag = 1;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&mutex);
    return NULL;
}

static pthread_t start(void *body(void *), void *argument) {
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, body, argument));
    return thread;
}

static void act(int action, long steps) {
    atomic_int flag = 0;
    pthread_t child;
    struct timespec now;
    char byte;
    switch (action) {
    case 0: pthread_mutex_lock(&mutex), work(steps), pthread_mutex_unlock(&mutex); break;
    case 1: pthread_rwlock_rdlock(&rwlock), work(steps), pthread_rwlock_unlock(&rwlock); break;
    case 2: pthread_rwlock_wrlock(&rwlock), usleep(50), pthread_rwlock_unlock(&rwlock); break;
    case 3: pthread_spin_lock(&spinlock), work(steps), pthread_spin_unlock(&spinlock); break;
    case 4: sem_wait(&seats), work(steps), sem_post(&seats); break;
    case 5: poll(NULL, 0, 1); break;
    case 6: sched_yield(), free(memset(malloc(steps << 8), 0, steps)); break;
    case 7: /* the pipe holds one byte, which makes it a lock */
        CHECK(read(ends[0], &byte, 1) == 1);
        work(steps);
        CHECK(write(ends[1], &byte, 1) == 1);
        break;
    case 8:
        while (atomic_exchange(&own_lock, 1)) continue;
        work(steps);
        own_lock = 0;
        break;
    case 9:
        for (int ticket = tickets++; serving != ticket;) __builtin_ia32_pause();
        work(steps);
        serving++;
        break;
    case 10:
        child = start(raise_flag, &flag);
        while (!flag) syscall(SYS_futex, &flag, FUTEX_WAIT_PRIVATE, 0, NULL);
        pthread_join(child, NULL);
        break;
    case 11:
        child = start(raise_flag, &flag);
        while (!flag) continue;
        pthread_join(child, NULL);
        break;
    case 12:
        pthread_mutex_lock(&mutex);
        pthread_detach(start(announce, &flag));
        while (!flag) pthread_cond_wait(&changed, &mutex);
        pthread_mutex_unlock(&mutex);
        break;
    default:
        clock_gettime(CLOCK_REALTIME, &now);
        pthread_mutex_lock(&mutex);
        pthread_cond_timedwait(&changed, &mutex, &now);
        pthread_mutex_unlock(&mutex);
    }
}

static void *run(void *argument) {
    unsigned seed = first_seed * THREADS + (long)argument;
    for (int round = 0; round < ROUNDS; round++) {
        for (int n = 0; n < ACTIONS; n++, actions++) act(rand_r(&seed) % 14, rand_r(&seed) % 2000);
        pthread_barrier_wait(&barrier);
    }
    return NULL;
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    first_seed = atoi(argv[1]);
    pthread_spin_init(&spinlock, PTHREAD_PROCESS_PRIVATE);
    pthread_barrier_init(&barrier, NULL, THREADS);
    sem_init(&seats, 0, 2);
    CHECK(!pipe(ends) && write(ends[1], "", 1) == 1);
    in_threads(THREADS, run);
    CHECK(actions == THREADS * ROUNDS * ACTIONS);
}
