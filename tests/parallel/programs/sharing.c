/* Two threads go through one kind of sharing after another, each with a variable of its own. */
#include "common.h"

enum { STEPS = 100000, ROUNDS = 20 };

struct APART pair {
    volatile long left, right, idle;
};

struct lines {
    volatile long first[8], second[8];
};

static struct pair both_write, one_reads, only_read, neighbour, severe, moderate, mild, in_turns;
static struct APART { atomic_long count; } truly;
static APART struct lines adjacent;
static struct APART { pthread_barrier_t barrier; } sides;
static struct lines *block;

#define TOGETHER(step)                    \
    pthread_barrier_wait(&sides.barrier); \
    for (long step = 0; step < STEPS; step++)

static inline void add_to_own(struct pair *pair, long me) {
    if (me == 0)
        pair->left++; /* the left writer */
    else
        pair->right++; /* the right writer */
}

static void *run(void *argument) {
    long me = (long)argument;
    struct lines *own_lines = block;
    TOGETHER(step) {
        add_to_own(&both_write, me);
        if (me == 0) neighbour.left++;
    }
    TOGETHER(step) me ? one_reads.right : one_reads.left++;
    TOGETHER(step) me ? only_read.right : only_read.left;
    TOGETHER(step) truly.count++;
    TOGETHER(step) {
        add_to_own(&severe, me);
        if (step % 200 == 0) add_to_own(&moderate, me);
        if (step % 2000 == 0) add_to_own(&mild, me);
    }
    TOGETHER(step) me ? adjacent.second[7]++ : adjacent.first[0]++;
    TOGETHER(step) me ? own_lines->second[0]++ : own_lines->first[7]++;
    for (int round = 0; round < ROUNDS; round++) {
        TOGETHER(step) if (round % 2 == me && step % 16 == 0) add_to_own(&in_turns, me);
    }
    return NULL;
}

int main(void) {
    block = aligned_alloc(128, sizeof *block);
    both_write.idle = 1;
    pthread_barrier_init(&sides.barrier, NULL, 2);
    in_threads(2, run);
    CHECK(both_write.idle == 1 && truly.count == 2 * STEPS);
}
