/* Pads the running maxima of two threads, which soon stop changing.
 *
 * kind: false_sharing
 * object: best
 * what-if: pad-elements best to=128
 */
#include <omp.h>
#include <stdio.h>

enum { DRAWS = 50000000 };

struct record {
    volatile unsigned long score;
#ifdef FIXED
    char padding[120];
#endif
};

static _Alignas(128) struct record best[2];

int main(void) {
#pragma omp parallel num_threads(2)
    {
        int own = omp_get_thread_num();
        unsigned long state = own + 1;
        for (int draw = 0; draw < DRAWS; draw++) {
            state = (state ^ state >> 27) * 0x94D049BB133111EBu;
            if (state > best[own].score) best[own].score = state;
        }
    }
    printf("%lu\n", best[0].score ^ best[1].score);
}
