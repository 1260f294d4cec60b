/* Factors a SIZE by SIZE matrix into L and U, with partial pivoting. */
#include <math.h>

#include "bench.h"

NOINLINE static void factor(long size, double matrix[size][size]) {
    for (long step = 0; step < size; step++) {
        long pivot = step;
        for (long row = step; row < size; row++)
            if (fabs(matrix[row][step]) > fabs(matrix[pivot][step])) pivot = row;
        for (long column = 0; column < size; column++) {
            double kept = matrix[step][column];
            matrix[step][column] = matrix[pivot][column], matrix[pivot][column] = kept;
        }
        for (long row = step + 1; row < size; row++) {
            double ratio = matrix[row][step] /= matrix[step][step];
            for (long column = step + 1; column < size; column++)
                matrix[row][column] -= ratio * matrix[step][column];
        }
    }
}

static void run(long size, long rounds) {
    double(*matrix)[size] = malloc(size * sizeof *matrix), sum = 0;
    for (long round = 0; round < rounds; round++) {
        for (long i = 0; i < size * size; i++) matrix[i / size][i % size] = random_below(1000);
        factor(size, matrix);
        sum += matrix[size - 1][size - 1];
    }
    printf("%.3f\n", sum);
}
