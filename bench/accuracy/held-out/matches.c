/* Counts the matches of 24 keys in a column of 48 MiB, a cacheful of the column at a time.
 *
 * kind: capacity
 * object: column
 */
#include <stdio.h>
#include <stdlib.h>

#ifdef FIXED
#define TILE 4096
#else
#define TILE ROWS
#endif

enum { ROWS = 12 << 20, KEYS = 24 };

int main(void) {
    int *column = malloc(ROWS * sizeof *column), counts[KEYS] = {0};
    for (int row = 0; row < ROWS; row++) column[row] = row % 1009;
    for (int first = 0; first < ROWS; first += TILE)
        for (int key = 0; key < KEYS; key++) {
            int count = 0;
            for (int row = 0; row < TILE; row++) count += column[first + row] == key;
            counts[key] += count;
        }
    printf("%d\n", counts[rand() % KEYS]);
}
