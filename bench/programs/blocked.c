/* The product of two matrices of side SIZE, in square blocks that fit in a cache. */
#include "product.h"

#ifndef BLOCK
#define BLOCK 32
#endif

static inline long block_end(long start, long n) { return start + BLOCK < n ? start + BLOCK : n; }

NOINLINE static void multiply(long n, double (*c)[n], double (*a)[n], double (*b)[n]) {
    for (long ii = 0; ii < n; ii += BLOCK)
        for (long jj = 0; jj < n; jj += BLOCK)
            for (long kk = 0; kk < n; kk += BLOCK)
                for (long i = ii; i < block_end(ii, n); i++)
                    for (long j = jj; j < block_end(jj, n); j++) {
                        double sum = 0;
                        for (long k = kk; k < block_end(kk, n); k++) sum += a[i][k] * b[k][j];
                        c[i][j] += sum;
                    }
}
