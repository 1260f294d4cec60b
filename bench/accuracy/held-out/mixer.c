/* Pads 24 tracks of 32 KiB, which are mixed sample by sample.
 *
 * kind: conflict
 * object: tracks
 * what-if: pad-rows tracks row=32768 by=64
 */
#include <stdio.h>

#ifdef FIXED
#define PADDING 16
#else
#define PADDING 0
#endif

enum { TRACKS = 24, LENGTH = 8192, ROUNDS = 500 };

static int tracks[TRACKS][LENGTH + PADDING], mixed[LENGTH];

__attribute__((noinline)) static void mix(int count) {
    for (int at = 0; at < LENGTH; at++) {
        int sum = 0;
        for (int track = 0; track < count; track++) sum += tracks[track][at];
        mixed[at] ^= sum;
    }
}

int main(int count, char **arguments) {
    for (int track = 0; track < TRACKS; track++)
        for (int at = 0; at < LENGTH; at++) tracks[track][at] = track * at % 251;
    for (int round = 0; round <= ROUNDS; round++) mix(TRACKS + 1 - count);
    printf("%d\n", mixed[LENGTH / 3]);
}
