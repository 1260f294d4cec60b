/* Pads the small histograms of two threads, which share a line.
 *
 * kind: false_sharing
 * object: histograms
 * what-if: pad-elements histograms to=128
 */
#include <omp.h>
#include <stdio.h>

#ifdef FIXED
#define APART _Alignas(128)
#else
#define APART
#endif

enum { SAMPLES = 10000000, BINS = 8 };

static _Alignas(128) struct histogram {
    APART int bins[BINS];
} histograms[2];

int main(void) {
#pragma omp parallel num_threads(2)
    {
        struct histogram *own = histograms + omp_get_thread_num();
        unsigned state = 1;
        for (int i = 0; i < SAMPLES; i++) {
            state = state * 1664525 + 1013904223;
            own->bins[state >> 29]++;
        }
    }
    printf("%d\n", histograms[0].bins[3] + histograms[1].bins[5]);
}
