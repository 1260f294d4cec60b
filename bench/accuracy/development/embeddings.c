/* Gives huge pages to 256 MiB of vectors, of which random ones are summed.
 *
 * kind: tlb
 * object: vectors
 * what-if: huge-pages vectors
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { COUNT = 1 << 22, WIDTH = 8, PICKS = 6000000 };

int main(void) {
    long *vectors = aligned_alloc(2 << 20, COUNT * WIDTH * sizeof *vectors);
#ifdef FIXED
    madvise(vectors, COUNT * WIDTH * sizeof *vectors, MADV_HUGEPAGE);
#endif
    for (long i = 0; i < COUNT * WIDTH; i++) vectors[i] = i % 7;
    uint64_t state = 1;
    long sum = 0;
    for (long pick = 0; pick < PICKS; pick++) {
        state = state * 6364136223846793005u + 1;
        const long *vector = vectors + (state >> 42) * WIDTH;
        for (int i = 0; i < WIDTH; i++) sum += vector[i];
    }
    printf("%ld\n", sum);
}
