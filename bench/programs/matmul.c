/* The textbook product of two matrices of side SIZE, which walks one of them by columns. */
#include "bench.h"

NOINLINE static void multiply(long n, double (*c)[n], double (*a)[n], double (*b)[n]) {
    for (long i = 0; i < n; i++)
        for (long j = 0; j < n; j++) {
            double sum = 0;
            for (long k = 0; k < n; k++) sum += a[i][k] * b[k][j];
            c[i][j] += sum;
        }
}

static void run(long n, long rounds) {
    double(*a)[n] = malloc(n * sizeof *a);
    double(*b)[n] = malloc(n * sizeof *b);
    double(*c)[n] = calloc(n, sizeof *c);
    for (long i = 0; i < n; i++)
        for (long j = 0; j < n; j++) a[i][j] = (i + j) % 5, b[i][j] = (i * j) % 7;
    for (long round = 0; round < rounds; round++) multiply(n, c, a, b);
    printf("%g\n", c[n - 1][n - 2]);
}
