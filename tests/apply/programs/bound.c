/* Binds threads to the CPU that is its argument, in every way, and checks that they stay there. */
#define _GNU_SOURCE
#include <assert.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static cpu_set_t wanted;
static pthread_barrier_t bound;

static void check(void)
{
    cpu_set_t cpus = {};
    syscall(SYS_sched_getaffinity, 0, sizeof cpus, &cpus);
    assert(CPU_EQUAL(&cpus, &wanted));
}

static void *check_once_bound(void *unused)
{
    pthread_barrier_wait(&bound);
    check();
    return NULL;
}

int main(int count, char **arguments)
{
    CPU_SET(atoi(arguments[1]), &wanted);
#pragma omp parallel num_threads(2) /* bound by OMP_PLACES */
    {
        cpu_set_t shown;
        check();
        assert(!sched_getaffinity(0, sizeof shown, &shown) && CPU_EQUAL(&shown, &wanted));
    }
    pthread_barrier_init(&bound, NULL, 2);
    for (int round = 0; round < 20; round++) {
        pthread_t thread;
        pthread_create(&thread, NULL, check_once_bound, NULL);
        pthread_setaffinity_np(thread, sizeof wanted, &wanted);
        pthread_barrier_wait(&bound);
        pthread_join(thread, NULL);
    }
}
