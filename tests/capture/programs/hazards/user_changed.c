/* The children of a program that has given up root are followed, though they are another user's. */
#include "../hazard.h"

int main(void) {
    if (getuid() == 0 && setuid(65534)) return UNSUPPORTED;
    pid_t child = fork();
    work();
    if (!child) _exit(0);
    CHECK(status_of(child) == 0);
}
