/* Calls that swap the signal mask while they wait. */
#include "../hazard.h"

#include <poll.h>

static volatile int handled;

HANDLER(count) {
    handled++;
    work();
}

int main(void) {
    sigset_t none, alarm_only;
    sigemptyset(&none);
    sigemptyset(&alarm_only);
    sigaddset(&alarm_only, SIGALRM);
    handle(SIGALRM, count, 0);
    mask(SIG_BLOCK, SIGALRM);

    raise(SIGALRM);
    CHECK(sigsuspend(&none) == -1 && errno == EINTR && handled == 1 && blocked(SIGALRM));
    ualarm(10000, 0);
    CHECK(sigsuspend(&none) == -1 && errno == EINTR && handled == 2 && blocked(SIGALRM));
    ualarm(10000, 0);
    CHECK(ppoll(NULL, 0, NULL, &none) == -1 && errno == EINTR && handled == 3 && blocked(SIGALRM));
    ualarm(10000, 0);
    CHECK(sigwaitinfo(&alarm_only, NULL) == SIGALRM && handled == 3);
    work();
}
