/* Real-time signals arrive in the order in which they were sent, to a process or to a thread. */
#include "../hazard.h"

enum { SENT = 100 };

static volatile int received;

HANDLER(take) { CHECK(info->si_value.sival_int == received++); }

int main(void) {
    handle(SIGRTMIN, take, 0);
    for (int to_thread = 0; to_thread < 2; to_thread++) {
        mask(SIG_BLOCK, SIGRTMIN);
        for (int i = received = 0; i < SENT; i++) {
            union sigval value = {i};
            CHECK(!(to_thread ? pthread_sigqueue(pthread_self(), SIGRTMIN, value)
                              : sigqueue(getpid(), SIGRTMIN, value)));
        }
        mask(SIG_UNBLOCK, SIGRTMIN);
        CHECK(received == SENT);
    }
    work();
}
