/* Takes ten Newton steps on each block of 32 MiB of roots, where the time goes to dividing.
 *
 * kind: capacity
 * object: roots
 */
#include <stdio.h>
#include <stdlib.h>

#ifdef FIXED
#define BLOCK 2048
#else
#define BLOCK COUNT
#endif

enum { COUNT = 1 << 22, STEPS = 10 };

int main(void) {
    double *roots = malloc(COUNT * sizeof *roots);
    for (long at = 0; at < COUNT; at++) roots[at] = 1 + at % 9;
    for (long start = 0; start < COUNT; start += BLOCK)
        for (int step = 0; step < STEPS; step++)
            for (long at = start; at < start + BLOCK; at++) {
                double root = roots[at];
                roots[at] = (2 * root + 7 / root / root) / 3 + 1 / (root + 1e9);
            }
    printf("%.9f\n", roots[COUNT / 3]);
}
