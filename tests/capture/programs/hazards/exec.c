/* A chain of execs, by path and by descriptor, keeps the name, mask and ignored signals it sets. */
#include "../hazard.h"

#include <sys/auxv.h>

int main(int argc, char **argv) {
    work();
    if (argc == 1) {
        signal(SIGUSR1, SIG_IGN);
        mask(SIG_BLOCK, SIGUSR2);
        execl("/proc/self/exe", "renamed", "2", NULL);
    }
    SAY(1, "%s: %d %d %d\n", argv[0], signal(SIGUSR1, SIG_IGN) == SIG_IGN, blocked(SIGUSR2),
        blocked(SIGTERM));
    if (argc == 2) {
        SAY(1, "executed as %s\n", (char *)getauxval(AT_EXECFN));
        char *arguments[] = {"by descriptor", "2", "3", NULL};
        fexecve(open("/proc/self/exe", O_RDONLY | O_CLOEXEC), arguments, environ);
    }
    CHECK(argc == 3);
}
