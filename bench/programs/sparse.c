/* Multiplies a vector by a random sparse matrix of SIZE rows, in compressed row form. */
#include "bench.h"

enum { PER_ROW = 16 };

struct csr {
    long rows;
    int *starts, *columns;
    double *values;
};

NOINLINE static void multiply(const struct csr *matrix, const double *x, double *y) {
#pragma omp parallel for schedule(static)
    for (long row = 0; row < matrix->rows; row++) {
        double sum = 0;
        for (int i = matrix->starts[row]; i < matrix->starts[row + 1]; i++)
            sum += matrix->values[i] * x[matrix->columns[i]];
        y[row] += sum;
    }
}

static void run(long size, long rounds) {
    struct csr matrix = {.rows = size};
    matrix.starts = malloc((size + 1) * sizeof *matrix.starts);
    matrix.columns = malloc(size * PER_ROW * sizeof *matrix.columns);
    matrix.values = malloc(size * PER_ROW * sizeof *matrix.values);
    double *x = malloc(size * sizeof *x);
    double *y = calloc(size, sizeof *y);
    for (long row = 0; row <= size; row++) matrix.starts[row] = row * PER_ROW;
    for (long i = 0; i < size * PER_ROW; i++) {
        matrix.columns[i] = random_below(size);
        matrix.values[i] = i % 7;
    }
    for (long i = 0; i < size; i++) x[i] = i % 5;
    for (long round = 0; round < rounds; round++) multiply(&matrix, x, y);
    printf("%g\n", y[size - 1]);
}
