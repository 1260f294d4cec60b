/* Statically scheduled sweeps, in which threads read each other's edge rows. */
#include <stdio.h>

enum { SIDE = 500, ROUNDS = 5 };

static double even[SIDE][SIDE], odd[SIDE][SIDE], weights[SIDE];

static void sweep(double to[][SIDE], double from[][SIDE]) {
#pragma omp parallel for schedule(static)
    for (int y = 1; y < SIDE - 1; y++)
        for (int x = 1; x < SIDE - 1; x++)
            to[y][x] = weights[x] * (from[y - 1][x] + from[y + 1][x] + from[y][x - 1] + 1);
}

int main(void) {
    for (int x = 0; x < SIDE; x++) weights[x] = 1.0 / (3 + x % 2);
    for (int round = 0; round < ROUNDS; round++) {
        sweep(odd, even);
        sweep(even, odd);
    }
    printf("%g\n", even[SIDE / 2][SIDE / 2]);
}
