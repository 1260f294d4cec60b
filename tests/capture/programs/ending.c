/* Works, then ends in the way that its argument names. */
#include "hazard.h"

HANDLER(tidy_up) {
    work();
    _exit(0);
}

static void *crash(void *nowhere) { return *(void *volatile *)nowhere; }

int main(int argc, char **argv) {
#define ENDING(name) if (strcmp(argv[1], name) == 0)
    work();
    ENDING("exit") return atoi(argv[2]);
    ENDING("segfault") crash(NULL);
    ENDING("segfault-in-thread") join(start(crash, NULL));
    ENDING("abort") abort();
    ENDING("illegal") __builtin_trap();
    ENDING("kill") raise(SIGKILL);
    ENDING("orphan") {
        pid_t parent = getpid();
        if (fork()) return 0;
        while (getppid() == parent) usleep(1000);
        usleep(200000);
        printf("orphan %g\n", strtod("1.5", NULL));
        return 0;
    }

    /* The rest run until something outside ends them. */
    ENDING("catch") handle(SIGINT, tidy_up, 0);
    ENDING("family") {
        if (fork() == 0) start(work_in_thread, NULL);
    }
    SAY(1, "%d\n", getpid());
    ENDING("sleep") pause();
    ENDING("read") {
        while (getchar() != EOF) {}
        printf("%g\n", strtod("1.5", NULL));
        return 0;
    }
    for (volatile long busy = 0;; busy++) {}
}
