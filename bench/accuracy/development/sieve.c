/* Gives a huge page to a filter of 2 MiB, which the second TLB already covers.
 *
 * kind: tlb
 * object: filter
 * what-if: huge-pages filter
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { SIZE = 2 << 20, KEYS = 20000000 };

int main(void) {
    uint8_t *filter = aligned_alloc(2 << 20, SIZE);
#ifdef FIXED
    madvise(filter, SIZE, MADV_HUGEPAGE);
#endif
    for (long i = 0; i < SIZE; i++) filter[i] = i % 3;
    uint64_t state = 1, found = 0;
    for (long key = 0; key < KEYS; key++) {
        state = (state ^ state >> 29) * 6364136223846793005u + 1;
        state = (state ^ state >> 31) * 6364136223846793005u + 1;
        found += filter[state >> 43];
    }
    printf("%lu\n", found);
}
