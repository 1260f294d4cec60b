/* The textbook product of two matrices of side SIZE, which walks one of them by columns. */
#include "product.h"

NOINLINE static void multiply(long n, double (*c)[n], double (*a)[n], double (*b)[n]) {
    for (long i = 0; i < n; i++)
        for (long j = 0; j < n; j++) {
            double sum = 0;
            for (long k = 0; k < n; k++) sum += a[i][k] * b[k][j];
            c[i][j] += sum;
        }
}
