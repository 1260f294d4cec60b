/* Without SA_RESTART, a signal ends a blocking call with EINTR. */
#include "../hazard.h"

HANDLER(nothing) {}

int main(void) {
    int ends[2];
    char byte;
    struct timespec left, long_time = {.tv_sec = 1000};
    CHECK(pipe(ends) == 0);
    handle(SIGALRM, nothing, 0);
    tick_every(5000);
    CHECK(read(ends[0], &byte, 1) == -1 && errno == EINTR);
    CHECK(nanosleep(&long_time, &left) == -1 && errno == EINTR && left.tv_sec > 0);
    CHECK(pause() == -1 && errno == EINTR);
    tick_every(0);
    work();
}
