/* Streams through three arrays of SIZE doubles. */
#include "bench.h"

NOINLINE static void triad(long size, double *out, const double *left, const double *right) {
    for (long i = 0; i < size; i++) out[i] = left[i] + 0.25 * right[i];
}

static void run(long size, long rounds) {
    double *a = malloc(size * sizeof *a);
    double *b = malloc(size * sizeof *b);
    double *c = malloc(size * sizeof *c);
    for (long i = 0; i < size; i++) b[i] = 1, c[i] = i % 3;
    for (long round = 0; round < rounds; round++) {
        triad(size, a, b, c);
        triad(size, b, c, a);
    }
    printf("%g\n", b[size - 1]);
}
