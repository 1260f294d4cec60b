/* A vfork child shares its parent's memory, but not its signal handlers. */
#include "../hazard.h"

static volatile int shared;

HANDLER(still_handled) { work(); }

int main(int argc, char **argv) {
    work();
    if (argc > 1) return 5;
    handle(SIGUSR1, still_handled, 0);
    pid_t child = vfork();
    if (child == 0) {
        shared = 1;
        signal(SIGUSR1, SIG_DFL);
        work();
        _exit(4);
    }
    CHECK(shared == 1 && status_of(child) == 4);
    raise(SIGUSR1);
    if ((child = vfork()) == 0) {
        execl(argv[0], argv[0], "again", NULL);
        _exit(1);
    }
    CHECK(status_of(child) == 5);
    work();
}
