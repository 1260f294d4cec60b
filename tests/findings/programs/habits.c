/* Each argument picks a way to use memory whose finding takes more than a count of misses. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline)) static

enum { ROWS = 4000, COLUMNS = 64, SIDE = 300, MEMBERS = 300000, LONG = 1 << 21 };
static volatile double sink;
static double grid[SIDE][1001], matrix[LONG / 512][512], sums[512];
static struct member {
    int parent;
    char name[60];
} members[MEMBERS];

APART void ragged(void) {
    volatile int **rows = malloc(ROWS * sizeof *rows);
    for (int i = 0; i < ROWS; i++) rows[i] = calloc(COLUMNS + i * 7919 % 101, sizeof **rows);
    for (int round = 0; round < 4; round++)
        for (int j = 0; j < COLUMNS; j++)
            for (int i = 0; i < ROWS; i++) rows[i][j]++;
}

APART void calls(void) {
    for (int round = 0; round < 2; round++)
        for (int j = 0; j < 1001; j++)
            for (int i = 0; i < SIDE; i++) grid[i][j] = sin(grid[i][j] + 1);
}

APART void forest(void) {
    unsigned long state = 1;
    for (int i = 0; i < MEMBERS; i++) members[i].parent = (i * 7919L + 1) % MEMBERS;
    for (int i = 0; i < 1000000; i++)
        state = state * 6364136223846793005u + members[(state >> 33) % MEMBERS].parent;
    sink = state;
}

APART void add_rows(void) {
    for (int i = 0; i < LONG / 512; i++)
        for (int j = 0; j < 512; j++) sums[j] += matrix[i][j];
}

APART void scale(void) {
    for (int i = 0; i < LONG / 512; i++)
        for (int j = 0; j < 512; j++) matrix[i][j] = 2 * matrix[i][j] + 1;
}

int main(int count, char **words) {
    if (!strcmp(words[1], "ragged")) ragged();
    if (!strcmp(words[1], "calls")) calls();
    if (!strcmp(words[1], "forest")) forest();
    for (int round = 0; round < 8; round++) {
        if (!strcmp(words[1], "add_rows")) add_rows();
        if (!strcmp(words[1], "scale")) scale();
    }
    sink = sums[count] + matrix[count][count] + grid[count][count];
}
