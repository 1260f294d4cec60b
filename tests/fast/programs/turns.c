/* One function walks two tables in turn. It is some ten times slower on the large one, so samples
 * that were placed by time would find it there far too often. Counts are in test_estimates.py. */
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "whymiss.h"

enum { SMALL = 1 << 9, LARGE = 1 << 19, STEPS = 100000, ROUNDS = 300, BLOCKS = 200000 };
long *small, *large, *late, *ignored;
volatile long *block;

__attribute__((noipa)) long walk(const volatile long *table, long size, long steps) {
    long at = 0;
    for (long step = 0; step < steps; step++) at = (table[at] + 4099 * step * step) & (size - 1);
    return at;
}

__attribute__((noipa)) void fill(volatile long *table, long rounds) {
    for (long round = 0; round < rounds; round++)
        for (long i = 0; i < SMALL; i++) table[i] = round;
}

int main(void) {
    small = calloc(SMALL, sizeof *small), large = malloc(LARGE * sizeof *large);
    late = malloc(SMALL * sizeof *late), ignored = malloc(SMALL * sizeof *ignored);
    memset(large, 1, LARGE * sizeof *large);
    for (int round = 0; round < ROUNDS; round++) {
        walk(small, SMALL, 4 * STEPS);
        walk(large, LARGE, STEPS);
    }
    for (int i = 0; i < BLOCKS; i++) {
        *(block = malloc(40)) = i;
        free((void *)block);
    }
    whymiss_stop();
    fill(ignored, 50000);
    whymiss_start();
    pid_t child = fork();
    fill(late, child ? 50000 : 100000);
    if (child) wait(0);
    else execl("/bin/true", "true", (char *)0);
}
