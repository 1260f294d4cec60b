/* Holds 16 queries against 48 MB of points a block at a time.
 *
 * kind: capacity
 * object: points
 */
#include <stdio.h>
#include <stdlib.h>

enum { COUNT = 6000000, QUERIES = 16 };
#ifdef FIXED
enum { BLOCK = 2000 };
#else
enum { BLOCK = COUNT };
#endif

__attribute__((noinline)) static long near(const long *block, long query) {
    long count = 0;
    for (long i = 0; i < BLOCK; i++) count += labs(block[i] - query) < 50;
    return count;
}

int main(void) {
    long *points = malloc(COUNT * sizeof *points), total = 0;
    for (long i = 0; i < COUNT; i++) points[i] = i * 7919 % 10007;
    for (long first = 0; first < COUNT; first += BLOCK)
        for (long query = 0; query < QUERIES; query++) total += near(points + first, 600 * query);
    printf("%ld\n", total);
}
