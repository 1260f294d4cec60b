/* Fills the table of an edit distance, of 25 MB, by rows and not by columns.
 *
 * kind: stride
 * object: cost
 * what-if: transpose cost in=fill
 */
#include <stdio.h>
#include <stdlib.h>

enum { N = 2501, ROUNDS = 5 };

static int cost[N][N];
static char left[N], right[N];

static int least(int a, int b) { return a < b ? a : b; }

__attribute__((noinline)) static void fill(void) {
#ifdef FIXED
    for (int i = 1; i < N; i++)
        for (int j = 1; j < N; j++)
#else
    for (int j = 1; j < N; j++)
        for (int i = 1; i < N; i++)
#endif
            cost[i][j] = least(least(cost[i - 1][j], cost[i][j - 1]) + 1,
                               cost[i - 1][j - 1] + (left[i] != right[j]));
}

int main(void) {
    for (int i = 0; i < N; i++) cost[i][0] = cost[0][i] = i, left[i] = rand() % 4, right[i] = rand() % 4;
    for (int round = 0; round < ROUNDS; round++) fill();
    printf("%d\n", cost[N - 1][N - 1]);
}
