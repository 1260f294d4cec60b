/* Seven-point Jacobi sweeps over a cube of side SIZE. */
#include "bench.h"

NOINLINE static void sweep(long n, double (*to)[n][n], double (*from)[n][n]) {
#pragma omp parallel for schedule(static)
    for (long z = 1; z < n - 1; z++)
        for (long y = 1; y < n - 1; y++)
            for (long x = 1; x < n - 1; x++)
                to[z][y][x] = 0.4 * from[z][y][x] +
                              0.1 * (from[z][y][x - 1] + from[z][y][x + 1] + from[z][y - 1][x] +
                                     from[z][y + 1][x] + from[z - 1][y][x] + from[z + 1][y][x]);
}

static void run(long n, long rounds) {
    double(*even)[n][n] = calloc(n, sizeof *even);
    double(*odd)[n][n] = calloc(n, sizeof *odd);
    for (long z = 0; z < n; z++)
        for (long y = 0; y < n; y++)
            for (long x = 0; x < n; x++) even[z][y][x] = (x + 2 * y + 3 * z) % 11;
    for (long round = 0; round < rounds; round++) {
        sweep(n, odd, even);
        sweep(n, even, odd);
    }
    printf("%g\n", even[n / 2][n / 2][n / 2]);
}
