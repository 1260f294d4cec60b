/* Sums a vector of vectors by rows and not by columns. Its rows lie at uneven distances.
 *
 * kind: stride
 * object: rows[]
 */
#include <cstdio>
#include <vector>

constexpr int ROWS = 20000, COLUMNS = 200, ROUNDS = 5;

[[gnu::noinline]] static long total(const std::vector<std::vector<int>> &rows) {
    long sum = 0;
#ifdef FIXED
    for (int i = 0; i < ROWS; i++)
        for (int j = 0; j < COLUMNS; j++)
#else
    for (int j = 0; j < COLUMNS; j++)
        for (int i = 0; i < ROWS; i++)
#endif
            sum += rows[i][j] * long(i ^ j);
    return sum;
}

int main() {
    std::vector<std::vector<int>> rows(ROWS);
    for (int i = 0; i < ROWS; i++) rows[i].assign(COLUMNS + i * 7919 % 101, i % 5);
    long sum = 0;
    for (int round = 0; round < ROUNDS; round++) {
        rows[round][round]++;
        sum += total(rows);
    }
    std::printf("%ld\n", sum);
}
