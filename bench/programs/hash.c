/* Counts random keys in an open-addressing table of SIZE slots, which ends up two thirds full. */
#include "bench.h"

struct slot {
    uint64_t key, count;
};

NOINLINE static struct slot *find(struct slot *table, long size, uint64_t key) {
    uint64_t mixed = key * 0x9E3779B97F4A7C15u;
    long i = ((mixed ^ mixed >> 29) * 0xBF58476D1CE4E5B9u >> 32) * size >> 32;
    while (table[i].count && table[i].key != key) i = i + 1 < size ? i + 1 : 0;
    return &table[i];
}

static void run(long size, long rounds) {
    struct slot *table = calloc(size, sizeof *table);
    long sum = 0;
    for (long i = 0; i < size * rounds; i++) {
        uint64_t key = random_below(size * 2 / 3);
        struct slot *slot = find(table, size, key);
        slot->key = key;
        sum += slot->count++;
    }
    printf("%ld\n", sum);
}
