/* With SA_RESTART, the handler runs while the call waits: here the call waits for the handler. */
#include "../hazard.h"

enum { ROUNDS = 200 };

static int ends[2];

HANDLER(feed) { CHECK(write(ends[1], "x", 1) == 1); }

int main(void) {
    CHECK(pipe(ends) == 0);
    handle(SIGALRM, feed, SA_RESTART);
    /* The shortest delays land just before the call, where a deferred signal would be stuck. */
    for (int delay = 1; delay <= ROUNDS; delay++) {
        char byte = 0;
        ualarm(delay < ROUNDS ? 1 + delay % 20 : 20000, 0);
        CHECK(read(ends[0], &byte, 1) == 1 && byte == 'x');
    }
    work();
}
