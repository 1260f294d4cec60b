/* Keeps each of the 4 channels of 32 MB of pixels in an array of its own, for a pass over one.
 *
 * kind: unused_bytes
 * object: pixels
 * what-if: to-arrays pixels
 */
#include <stdio.h>

enum { COUNT = 2000001, ROUNDS = 30 };

#ifdef FIXED
static struct {
    int red[COUNT], green[COUNT], blue[COUNT], alpha[COUNT];
} pixels;
#define AT(i, channel) pixels.channel[i]
#else
static struct pixel {
    int red, green, blue, alpha;
} pixels[COUNT];
#define AT(i, channel) pixels[i].channel
#endif

__attribute__((noinline)) static long brighter(int level) {
    long count = 0;
    for (int i = 0; i < COUNT; i++) count += AT(i, green) > level;
    return count;
}

int main(void) {
    for (int i = 0; i < COUNT; i++) AT(i, red) = AT(i, green) = AT(i, blue) = AT(i, alpha) = i % 251;
    long sum = 0;
    for (int round = 0; round < ROUNDS; round++) {
        AT(round, red) = AT(round, blue) + AT(round, alpha);
        sum += brighter(round) + AT(round / 2, red);
    }
    printf("%ld\n", sum);
}
