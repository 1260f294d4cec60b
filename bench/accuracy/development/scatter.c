/* Pads 32 queues of 16 KiB that are filled in turn.
 *
 * kind: conflict
 * object: queues
 * what-if: pad-rows queues by=64
 */
#include <stdio.h>

enum { QUEUES = 32, LENGTH = 4096, ROUNDS = 400 };
#ifdef FIXED
static int queues[QUEUES][LENGTH + 16];
#else
static int queues[QUEUES][LENGTH];
#endif

__attribute__((noinline)) static void deal(int first) {
    for (int place = 0; place < LENGTH; place++)
        for (int queue = 0; queue < QUEUES; queue++) queues[queue][place] += first++;
}

int main(void) {
    for (int round = 0; round < ROUNDS; round++) deal(round);
    printf("%d\n", queues[QUEUES / 2][LENGTH / 2]);
}
