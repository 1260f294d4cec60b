/* Every benchmark is run as `program SIZE ROUNDS` and prints a checksum. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define NOINLINE __attribute__((noinline))

static void run(long size, long rounds);

/* xorshift64, from a fixed seed. */
static inline uint64_t random_below(uint64_t limit) {
    static uint64_t state = 0x9E3779B97F4A7C15u;
    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
    return state % limit;
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fprintf(stderr, "usage: %s SIZE ROUNDS\n", argv[0]);
        return 2;
    }
    run(atol(argv[1]), atol(argv[2]));
}
