/* Pads the rows of an image of 4 MiB that is turned by a quarter.
 *
 * kind: conflict
 * object: image
 * what-if: pad-rows image row=4096 by=64
 */
#include <stdio.h>

#ifdef FIXED
#define PADDING 16
#else
#define PADDING 0
#endif

enum { N = 1024, ROUNDS = 50 };

static unsigned image[N][N + PADDING], turned[N][N];

__attribute__((noinline)) static void turn(unsigned tint) {
    for (int y = 0; y < N; y++)
        for (int x = 0; x < N; x++) turned[y][x] = image[N - 1 - x][y] | tint;
}

int main(void) {
    for (int y = 0; y < N; y++)
        for (int x = 0; x < N; x++) image[y][x] = x * y;
    for (int round = 0; round < ROUNDS; round++) turn(round);
    printf("%u\n", turned[N / 3][N / 5]);
}
