/* Takes 12 powers of 80 MB of samples a block at a time, not one after another.
 *
 * kind: capacity
 * object: samples
 */
#include <stdio.h>
#include <stdlib.h>

enum { COUNT = 10000000, POWERS = 12 };
#ifdef FIXED
enum { BLOCK = 2000 };
#else
enum { BLOCK = COUNT };
#endif

__attribute__((noinline)) static unsigned long multiply(unsigned long *values, unsigned long base) {
    unsigned long sum = 0;
    for (long i = 0; i < BLOCK; i++) sum += values[i] *= base;
    return sum;
}

int main(void) {
    unsigned long *samples = malloc(COUNT * sizeof *samples), total = 0;
    for (long i = 0; i < COUNT; i++) samples[i] = i;
    for (long first = 0; first < COUNT; first += BLOCK)
        for (int power = 0; power < POWERS; power++) total += multiply(samples + first, power + 3);
    printf("%lu\n", total);
}
