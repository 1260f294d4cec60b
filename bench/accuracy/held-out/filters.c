/* Applies sixteen filters to a signal of 64 MiB block by block, not each to all of it.
 *
 * kind: capacity
 * object: signal
 */
#include <stdio.h>
#include <stdlib.h>

#ifdef FIXED
#define BLOCK 2048
#else
#define BLOCK LENGTH
#endif

enum { LENGTH = 1 << 23, FILTERS = 16 };

int main(void) {
    double *signal = malloc(LENGTH * sizeof *signal);
    for (long at = 0; at < LENGTH; at++) signal[at] = at % 100;
    for (long start = 0; start < LENGTH; start += BLOCK)
        for (int filter = 1; filter <= FILTERS; filter++)
            for (long at = 0; at < BLOCK; at++) signal[start + at] = signal[start + at] * 0.75 + filter;
    printf("%.6f\n", signal[LENGTH / 3]);
}
