/* Parts a limit that one thread reads from a count that another writes.
 *
 * kind: false_sharing
 * object: shared
 * what-if: split shared hot=count
 */
#include <omp.h>
#include <stdio.h>

#ifdef FIXED
#define APART _Alignas(128)
#else
#define APART
#endif

enum { STEPS = 12000000 };

static _Alignas(128) struct {
    volatile long count;
    APART volatile long limit;
} shared = {0, 1000};

int main(void) {
    long below = 0;
#pragma omp parallel num_threads(2) reduction(+ : below)
    {
        unsigned long state = 1;
        if (omp_get_thread_num())
            for (int i = 0; i < STEPS; i++) shared.count = state = state * 6364136223846793005u + 1;
        else
            for (int i = 0; i < STEPS; i++) {
                state = state * 6364136223846793005u + 1;
                below += (long)(state >> 52) < shared.limit;
            }
    }
    printf("%ld\n", below);
}
