/* Pads the atomic meters of two threads, which hash a little between additions.
 *
 * kind: false_sharing
 * object: meters
 * what-if: pad-elements meters to=128
 */
#include <omp.h>
#include <stdatomic.h>
#include <stdio.h>

#ifdef FIXED
#define APART _Alignas(128)
#else
#define APART
#endif

enum { STEPS = 1500000 };

static _Alignas(128) struct meter {
    APART atomic_ulong total;
} meters[2];

int main(void) {
#pragma omp parallel num_threads(2)
    {
        struct meter *own = meters + omp_get_thread_num();
        unsigned long state = 1;
        for (int i = 0; i < STEPS; i++) {
#pragma GCC unroll 16
            for (int k = 0; k < 16; k++) state = (state ^ state >> 29) * 6364136223846793005u + 1;
            own->total += state >> 60;
        }
    }
    printf("%lu\n", meters[0].total + meters[1].total);
}
