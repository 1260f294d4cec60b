/* Pads 16 lanes of 64 KiB into which a stream is dealt. Nothing is loaded from them.
 *
 * kind: conflict
 * object: lanes
 * what-if: pad-rows lanes by=64
 */
#include <stdio.h>

enum { LANES = 16, LENGTH = 8191, ROUNDS = 200 };
#ifdef FIXED
static long lanes[LANES][LENGTH + 9];
#else
static long lanes[LANES][LENGTH + 1];
#endif

__attribute__((noinline)) static void deal(long value) {
    for (int place = 0; place < LENGTH; place++)
        for (int lane = 0; lane < LANES; lane++) lanes[lane][place] = value++;
}

int main(void) {
    long sum = 0;
    for (int round = 0; round < ROUNDS; round++) {
        deal(round);
        sum += lanes[round % LANES][round];
    }
    printf("%ld\n", sum);
}
