/* Runs a program's product of two matrices of side SIZE. */
#include "bench.h"

static void multiply(long n, double (*c)[n], double (*a)[n], double (*b)[n]);

static void run(long n, long rounds) {
    double(*a)[n] = malloc(n * sizeof *a);
    double(*b)[n] = malloc(n * sizeof *b);
    double(*c)[n] = calloc(n, sizeof *c);
    for (long i = 0; i < n; i++)
        for (long j = 0; j < n; j++) a[i][j] = (i + j) % 5, b[i][j] = (i * j) % 7;
    for (long round = 0; round < rounds; round++) multiply(n, c, a, b);
    printf("%g\n", c[n - 1][n - 2]);
}
