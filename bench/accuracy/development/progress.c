/* Pads the progress counters of two threads, which write them once in 2,000 steps.
 *
 * kind: false_sharing
 * object: workers
 * what-if: pad-elements workers to=128
 */
#include <omp.h>
#include <stdio.h>

#ifdef FIXED
#define APART _Alignas(128)
#else
#define APART
#endif

enum { BATCHES = 30000, STEPS = 2000 };

static _Alignas(128) struct worker {
    APART volatile unsigned long latest;
} workers[2];

int main(void) {
#pragma omp parallel num_threads(2)
    {
        struct worker *own = workers + omp_get_thread_num();
        unsigned long state = 1;
        for (int batch = 0; batch < BATCHES; batch++) {
            for (int step = 0; step < STEPS; step++) state = (state ^ state >> 7) * 31 + step;
            own->latest = state;
        }
    }
    printf("%lu\n", workers[1].latest);
}
