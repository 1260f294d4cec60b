/* One thread keeps writing a count beside a limit that another keeps reading. */
#include <omp.h>

enum { STEPS = 500000 };

static _Alignas(64) struct {
    volatile long count, limit;
} shared;

int main(void) {
    long sum = 0;
#pragma omp parallel num_threads(2) reduction(+ : sum)
    if (omp_get_thread_num())
        for (int step = 0; step < STEPS; step++) shared.count = step;
    else
        for (int step = 0; step < STEPS; step++) sum += shared.limit;
    return sum;
}
