/* The kernel's own code in the process has no file. */
#include "../hazard.h"

#include <time.h>

int main(void) {
    struct timespec earlier = {0}, now;
    for (int i = 0; i < 1000; i++) {
        CHECK(clock_gettime(CLOCK_MONOTONIC, &now) == 0 && now.tv_sec >= earlier.tv_sec);
        CHECK(time(NULL) > 0 && sched_getcpu() >= 0);
        earlier = now;
    }
    work();
}
