/* Multiplies by the transpose of a matrix of 32 MB row by row.
 *
 * kind: stride
 * object: matrix
 * what-if: transpose matrix in=multiply
 */
#include <stdio.h>

enum { N = 2000, ROUNDS = 10 };
static double matrix[N][N], x[N], y[N];

__attribute__((noinline)) static void multiply(void) {
#ifdef FIXED
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++) y[j] += matrix[i][j] * x[i];
#else
    for (int j = 0; j < N; j++)
        for (int i = 0; i < N; i++) y[j] += matrix[i][j] * x[i];
#endif
}

int main(void) {
    for (int i = 0; i < N; i++) {
        x[i] = i % 3;
        for (int j = 0; j < N; j++) matrix[i][j] = (i + j) % 5;
    }
    for (int round = 0; round < ROUNDS; round++) multiply();
    printf("%.0f\n", y[N / 2]);
}
