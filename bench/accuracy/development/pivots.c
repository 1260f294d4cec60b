/* Pads the rows of a matrix of 512 KiB whose columns are searched for their largest.
 *
 * kind: conflict
 * object: matrix
 * what-if: pad-rows matrix by=64
 */
#include <stdio.h>

enum { N = 256, ROUNDS = 800 };
#ifdef FIXED
static long matrix[N][N + 8];
#else
static long matrix[N][N];
#endif

__attribute__((noinline)) static long largest(int column) {
    long best = 0;
    for (int row = 0; row < N; row++)
        if (matrix[row][column] > best) best = matrix[row][column];
    return best;
}

int main(void) {
    long sum = 0;
    for (int row = 0; row < N; row++)
        for (int column = 0; column < N; column++) matrix[row][column] = row * 31 % 97 + column;
    for (int round = 0; round < ROUNDS; round++) {
        matrix[round % N][0]++;
        for (int column = 0; column < N; column++) sum += largest(column);
    }
    printf("%ld\n", sum);
}
