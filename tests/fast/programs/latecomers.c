/* Computes for a while, and only then lets threads touch their pages, which is likely in a gap.
 * `serial` is cleared by the main thread, and `brief` is freed soon after its first touch. */
#include <omp.h>
#include <stdlib.h>
#include <string.h>

enum { PAGE = 4096, PAGES = 8192, WORDS = PAGES * PAGE / 8 };
volatile long warm[512], *spread, *brief, total;
long *serial;

int main(void) {
    spread = aligned_alloc(PAGE, PAGES * PAGE), serial = aligned_alloc(PAGE, PAGES * PAGE);
    for (long i = 0; i < 100000000; i++) warm[i % 512] = i;
    brief = aligned_alloc(PAGE, PAGES * PAGE);
    for (long i = 0; i < WORDS; i++) brief[i] = i; /* brief */
    free((void *)brief);
    memset(serial, 1, PAGES * PAGE); /* serial */
#pragma omp parallel for schedule(static)
    for (long i = 0; i < WORDS; i++) spread[i] = i; /* spread */
    for (int round = 0; round < 150; round++) {
#pragma omp parallel for schedule(static)
        for (long i = 0; i < WORDS; i++) spread[i] += serial[i];
    }
}
