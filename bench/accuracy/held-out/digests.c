/* Pads 32 messages of 4 KiB, hashed side by side with much arithmetic for each word.
 *
 * kind: conflict
 * object: messages
 * what-if: pad-rows messages row=4096 by=64
 */
#include <stdio.h>

#ifdef FIXED
#define PADDING 8
#else
#define PADDING 0
#endif

enum { COUNT = 32, WORDS = 512, ROUNDS = 700 };

static unsigned long messages[COUNT][WORDS + PADDING];

int main(void) {
    for (int message = 0; message < COUNT; message++)
        for (int at = 0; at < WORDS; at++) messages[message][at] = message * 977 + at;
    unsigned long digest = 1;
    for (int round = 0; round < ROUNDS; round++)
        for (int at = 0; at < WORDS; at++)
            for (int message = 0; message < COUNT; message++) {
                digest += messages[message][at];
                for (int turn = 0; turn < 8; turn++) digest = (digest ^ digest >> 29) * 0xBF58476D1CE4E5B9u;
            }
    printf("%lu\n", digest);
}
