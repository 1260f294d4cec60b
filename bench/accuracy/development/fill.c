/* Fills a matrix of 18 MB by rows, not by columns. Nothing is loaded.
 *
 * kind: stride
 * object: table
 * what-if: transpose table in=fill
 */
#include <stdio.h>

enum { N = 1501, ROUNDS = 10 };
static long table[N][N];

__attribute__((noinline)) static void fill(long seed) {
#ifdef FIXED
    for (long i = 0; i < N; i++)
        for (long j = 0; j < N; j++)
#else
    for (long j = 0; j < N; j++)
        for (long i = 0; i < N; i++)
#endif
            table[i][j] = (i ^ j) + seed;
}

int main(void) {
    long sum = 0;
    for (int round = 0; round < ROUNDS; round++) {
        fill(round);
        sum += table[round][N / 2];
    }
    printf("%ld\n", sum);
}
