/* Updates a grid by rows, not by columns, but the time goes on the maths library.
 *
 * kind: stride
 * object: grid
 * what-if: transpose grid in=advance
 */
#include <math.h>
#include <stdio.h>

enum { N = 500, ROUNDS = 4 };
static double grid[N][N];

__attribute__((noinline)) static void advance(void) {
#ifdef FIXED
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++)
#else
    for (int j = 0; j < N; j++)
        for (int i = 0; i < N; i++)
#endif
            grid[i][j] = atan(exp(sin(grid[i][j] + 1)));
}

int main(void) {
    for (int round = 0; round < ROUNDS; round++) advance();
    printf("%.6f\n", grid[N / 2][N / 2]);
}
