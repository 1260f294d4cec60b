/* Gives huge pages to a table of 4 MiB, which the TLB nearly covers as it is.
 *
 * kind: tlb
 * object: palette
 * what-if: huge-pages palette
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { SHADES = 1 << 20, PIXELS = 12000000 };

int main(void) {
    float *palette = aligned_alloc(2 << 20, SHADES * sizeof *palette);
#ifdef FIXED
    madvise(palette, SHADES * sizeof *palette, MADV_HUGEPAGE);
#endif
    for (int shade = 0; shade < SHADES; shade++) palette[shade] = shade % 255;
    double light = 1;
    for (long pixel = 0; pixel < PIXELS; pixel++)
        light = sqrt(sqrt(light + palette[pixel * 1031 % SHADES]) + 1);
    printf("%.9f\n", light);
}
