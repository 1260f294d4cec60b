/* Masks, nesting, queued signals and one-shot handlers behave, and read back, as they were set. */
#include "../hazard.h"

HANDLER(inner) {
    SAY(1, "inner: %d %d\n", blocked(SIGUSR1), blocked(SIGUSR2));
    work();
}

HANDLER(outer) {
    SAY(1, "outer: %d %d\n", blocked(SIGUSR1), blocked(SIGUSR2));
    raise(SIGUSR2);
    sigaddset(&((ucontext_t *)context)->uc_sigmask, SIGHUP);
    SAY(1, "outer ends\n");
}

HANDLER(queued) { SAY(1, "queued: %d\n", info->si_value.sival_int); }

int main(void) {
    struct sigaction action;
    handle(SIGUSR1, outer, SA_RESETHAND);
    handle(SIGUSR2, inner, SA_NODEFER);
    CHECK(sigaction(SIGUSR1, NULL, &action) == 0 && action.sa_sigaction == outer);
    SAY(1, "flags: %x\n", action.sa_flags);
    raise(SIGUSR1);
    CHECK(blocked(SIGHUP) && !blocked(SIGUSR1));
    CHECK(sigaction(SIGUSR1, NULL, &action) == 0 && action.sa_handler == SIG_DFL);
    CHECK(sigaction(SIGKILL, &action, NULL) == -1 && errno == EINVAL);

    handle(SIGRTMIN, queued, 0);
    mask(SIG_BLOCK, SIGRTMIN);
    for (int i = 0; i < 5; i++) sigqueue(getpid(), SIGRTMIN, (union sigval){.sival_int = i});
    SAY(1, "unblocking\n");
    mask(SIG_UNBLOCK, SIGRTMIN);
    SAY(1, "unblocked\n");
    work();
}
