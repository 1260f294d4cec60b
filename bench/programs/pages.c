/* Each thread fills its share of SIZE MiB, a word in each line, and then sums it ROUNDS times. */
#include "bench.h"

static void run(long size, long rounds) {
    long words = (size << 20) / sizeof(long), sum = 0;
    long *cells = malloc(words * sizeof *cells);
    if (!cells) abort();
#pragma omp parallel for schedule(static)
    for (long i = 0; i < words; i += 8) cells[i] = i % 3;
    for (long round = 0; round < rounds; round++) {
        /* Backwards, so that most pages are used by a second node. */
#pragma omp parallel for schedule(static) reduction(+ : sum)
        for (long i = words - 8; i >= 0; i -= 8) sum += cells[i];
    }
    printf("%ld\n", sum);
}
