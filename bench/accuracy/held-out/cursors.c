/* Pads the cursors of two threads, each of which advances its own at every step.
 *
 * kind: false_sharing
 * object: cursors
 * what-if: pad-elements cursors to=128
 */
#include <omp.h>
#include <stdio.h>

enum { LENGTH = 4096, STEPS = 25000000 };

struct cursor {
    unsigned position;
    long words;
#ifdef FIXED
    char padding[112];
#endif
};

static _Alignas(128) struct cursor cursors[2];
static char text[LENGTH];

__attribute__((noipa)) static void advance(struct cursor *cursor) {
    cursor->words += text[cursor->position] == ' ';
    cursor->position = (cursor->position + 1) % LENGTH;
}

int main(void) {
    for (int at = 0; at < LENGTH; at++) text[at] = at % 7 ? 'a' : ' ';
#pragma omp parallel num_threads(2)
    for (int step = 0; step < STEPS; step++) advance(&cursors[omp_get_thread_num()]);
    printf("%ld\n", cursors[0].words + cursors[1].words);
}
