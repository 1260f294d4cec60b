/* Makes SIZE x ROUNDS allocations of mixed sizes, of which SIZE are live at once. */
#include "bench.h"

static void run(long size, long rounds) {
    long **live = calloc(size, sizeof *live), sum = 0;
    for (long round = 0; round < rounds; round++)
        for (long i = 0; i < size; i++) {
            if (live[i]) sum += *live[i];
            free(live[i]);
            live[i] = malloc(8 + random_below(500));
            *live[i] = round;
        }
    printf("%ld\n", sum);
}
