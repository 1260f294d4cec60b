/* Makes SIZE x ROUNDS accesses, whatever the compiler does. */
#include "bench.h"

static void run(long size, long rounds) {
    volatile long *cells = calloc(size, sizeof *cells);
    long sum = 0;
    for (long round = 0; round < rounds; round++)
        for (long i = 0; i < size; i++) sum += cells[i];
    printf("%ld\n", sum);
}
