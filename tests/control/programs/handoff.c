/* Threads allocate unmeasured while others are measured, and go in and out many times. */
#include <stdlib.h>

enum { N = 512, TASKS = 200 };

static __attribute__((noipa)) void fill(volatile long *block)
{
    for (int i = 0; i < N; i++)
        block[i] = i;
}

int main(void)
{
#pragma omp parallel for schedule(dynamic)
    for (int task = 0; task < TASKS; task++) {
        long *buffer = malloc(N * sizeof *buffer);
        fill(buffer);
        free(buffer);
    }
}
