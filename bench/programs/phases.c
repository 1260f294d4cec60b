/* Three unlike phases over tables of SIZE words, one after the other, each of ROUNDS passes.
 * The last calls one function on two tables in turn, and runs at very different speeds on them. */
#include "bench.h"

enum { SMALL = 2048 };

NOINLINE static void scale(long size, uint64_t *to, const uint64_t *from) {
    for (long i = 0; i < size; i++) to[i] += 3 * from[i];
}

NOINLINE static void tally(long size, uint64_t *counts) {
    for (long i = 0; i < size; i++) counts[random_below(size)]++;
}

NOINLINE static uint64_t wander(const uint64_t *table, long size, long steps, uint64_t at) {
    for (long step = 0; step < steps; step++) at = (table[at] + step) & (size - 1);
    return at;
}

static uint64_t *random_table(long size) {
    uint64_t *table = malloc(size * sizeof *table);
    for (long i = 0; i < size; i++) table[i] = random_below(size);
    return table;
}

static void run(long size, long rounds) {
    uint64_t *source = random_table(size), *scaled = calloc(size, sizeof *scaled), sum = 0;
    for (long round = 0; round < 20 * rounds; round++) scale(size, scaled, source);
    uint64_t *counts = calloc(size, sizeof *counts);
    for (long round = 0; round < rounds; round++) tally(size, counts);
    uint64_t *near = random_table(SMALL), *far = random_table(size);
    for (long round = 0; round < rounds; round++)
        sum += wander(near, SMALL, size, round) + wander(far, size, size / 16, round);
    printf("%lu\n", sum + scaled[1] + counts[1]);
}
