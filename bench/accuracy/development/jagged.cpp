/* Sums a vector of vectors, 32 MB in all, by rows and not by columns.
 *
 * kind: stride
 * object: grid
 */
#include <cstdio>
#include <vector>

constexpr int N = 2000, ROUNDS = 6;

[[gnu::noinline]] static long total(const std::vector<std::vector<long>> &grid) {
    long sum = 0;
#ifdef FIXED
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++)
#else
    for (int j = 0; j < N; j++)
        for (int i = 0; i < N; i++)
#endif
            sum += grid[i][j] * (i ^ j);
    return sum;
}

int main() {
    std::vector<std::vector<long>> grid(N, std::vector<long>(N, 1));
    long sum = 0;
    for (int round = 0; round < ROUNDS; round++) {
        grid[round][round]++;
        sum += total(grid);
    }
    std::printf("%ld\n", sum);
}
