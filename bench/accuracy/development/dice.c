/* Pads the states of two threads' random number generators.
 *
 * kind: false_sharing
 * object: generators
 * what-if: pad-elements generators to=128
 */
#include <omp.h>
#include <stdio.h>

#ifdef FIXED
#define APART _Alignas(128)
#else
#define APART
#endif

enum { THROWS = 8000000 };

static _Alignas(128) struct generator {
    APART unsigned long state;
} generators[2];

__attribute__((noinline)) static int throw(struct generator *generator) {
    generator->state = generator->state * 6364136223846793005u + 1;
    return (generator->state >> 33) % 6;
}

int main(void) {
    long sixes = 0;
#pragma omp parallel num_threads(2) reduction(+ : sixes)
    {
        struct generator *own = generators + omp_get_thread_num();
        for (int i = 0; i < THROWS; i++) sixes += throw(own) == 5;
    }
    printf("%ld\n", sixes);
}
