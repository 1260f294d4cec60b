/* Each version-N.trace is `whymiss record --threads 2 -- ./sample`, built with gcc -O2 -g.
 * Never record one again: they stand for the traces that users have kept. */
#include <pthread.h>
#include <stdlib.h>

enum { ROWS = 256, COLUMNS = 512, POINTS = 1000, BOUTS = 10 };

static volatile double grid[ROWS][COLUMNS] __attribute__((aligned(64)));
static volatile struct point { long x, y; } *points;
static volatile long total;
static pthread_mutex_t guard = PTHREAD_MUTEX_INITIALIZER;

static void *count(void *unused) {
    for (int bout = 0; bout < BOUTS; bout++) {
        pthread_mutex_lock(&guard);
        total++;
        pthread_mutex_unlock(&guard);
    }
    return unused;
}

int main(void) {
    for (int column = 0; column < COLUMNS; column++)
        for (int row = 0; row < ROWS; row++) grid[row][column] = 1;

    volatile struct point *own = points = malloc(POINTS * sizeof *points);
    for (long step = 0; step < POINTS; step++) own[step * step % POINTS].y = step;

    pthread_t other;
    pthread_create(&other, 0, count, 0);
    count(0);
    pthread_join(other, 0);
    return 7;
}
