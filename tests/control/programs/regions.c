/* Each array is touched in one part of the run, so its counts say which parts were measured. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "whymiss.h"

#define KEPT __attribute__((noinline))
enum { N = 4096, STEPS = 5 };

long before[N], after[N], in_callee[N], in_region[N], in_other_region[N], in_thread[N], in_child[N];
long *field, *mapped;

static KEPT void fill(volatile long *array, long count)
{
    for (long i = 0; i < count; i++)
        array[i] = i;
    __asm__ volatile("");
}

static void *helper(void *array)
{
    fill(array, N);
    return NULL;
}

static KEPT void in_parallel(volatile long *array)
{
#pragma omp parallel for
    for (long i = 0; i < N; i++)
        array[i] = i;
}

static KEPT void step(volatile long *scratch)
{
    pthread_t thread;
    fill(in_callee, N);
    fill(field, N);
    fill(mapped, N);
    fill(scratch, 512);
    in_parallel(in_region);
    pthread_create(&thread, NULL, helper, in_thread);
    pthread_join(thread, NULL);
}

static KEPT void set_up(void)
{
    for (int i = 0; i < 3000; i++) /* at addresses that are reused */
        free(*(void *volatile *)&field = malloc(N * sizeof *field));
    field = malloc(N * sizeof *field);
    mapped = mmap(NULL, N * sizeof *mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    fill(before, N);
    fill(field, N);
}

int main(int count, char **arguments)
{
    long scratch[512];
    set_up();
    in_parallel(in_other_region);
    for (volatile int n = 0; n < STEPS; n++) {
        if (count > 1)
            whymiss_start();
        whymiss_phase(n % 2 ? "odd" : "even");
        step(scratch);
        if (count > 1)
            whymiss_stop();
        in_parallel(in_other_region);
    }
    if (!fork()) {
        fill(in_child, N);
        _exit(0);
    }
    wait(NULL);
    fill(after, N);
    printf("%ld\n", field[N - 1] + in_region[7]);
}
