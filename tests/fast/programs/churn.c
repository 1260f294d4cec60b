/* Most blocks come and go between two bursts. Counts are in test_blocks.py. */
#include <stdlib.h>

enum { ROUNDS = 3000, FEW = 100, MANY = 5000, SIZE = 48, USED = 1 << 17, STEPS = 1 << 24 };
volatile char *brief[MANY];
volatile long *roomy;

static void make_and_drop(int count) {
    for (int i = 0; i < count; i++) *(brief[i] = malloc(SIZE)) = 1;
    for (int i = 0; i < count; i++) free((void *)brief[i]);
}

/* Only the start of the block is used, and each line of that is written before it is read. */
static void append_and_look_back(void) {
    unsigned long random = 1;
    roomy = malloc(64 * USED * sizeof *roomy);
    for (long step = 0; step < STEPS; step++) {
        long end = step / (STEPS / USED);
        random = random * 6364136223846793005 + 1442695040888963407;
        roomy[end] = step;
        roomy[(random >> 33) * end >> 31];
    }
}

int main(void) {
    append_and_look_back();
    for (int round = 0; round < ROUNDS; round++) make_and_drop(round == ROUNDS / 2 ? MANY : FEW);
#ifdef ENDING
    ENDING;
#endif
}
