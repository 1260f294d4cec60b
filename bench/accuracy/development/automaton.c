/* Gives huge pages to an automaton of 64 MiB, whose every step waits for the last.
 *
 * kind: tlb
 * object: next
 * what-if: huge-pages next
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { STATES = 1 << 24, STEPS = 3000000 };

int main(void) {
    uint32_t *next = aligned_alloc(2 << 20, STATES * sizeof *next);
#ifdef FIXED
    madvise(next, STATES * sizeof *next, MADV_HUGEPAGE);
#endif
    for (uint32_t i = 0; i < STATES; i++) next[i] = (i * 1664525u + 1013904223u) % STATES;
    uint32_t state = 0;
    for (long step = 0; step < STEPS; step++) state = next[state];
    printf("%u\n", state);
}
