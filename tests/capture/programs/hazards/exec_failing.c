/* After an exec that fails, the program goes on as before. */
#include "../hazard.h"

HANDLER(still_handled) { work(); }

int main(int argc, char **argv) {
    handle(SIGUSR1, still_handled, 0);
    int text = open("text", O_WRONLY | O_CREAT, 0755);
    CHECK(write(text, "no program\n", 11) == 11 && close(text) == 0);
    char *volatile nowhere = (char *)16;
    work();
    CHECK(execv("/nonexistent", argv) == -1 && errno == ENOENT);
    CHECK(execv("/", argv) == -1 && errno == EACCES);
    CHECK(execv("./text", argv) == -1 && errno == ENOEXEC);
    CHECK(execv(nowhere, argv) == -1 && errno == EFAULT);
    CHECK(execve(argv[0], argv, (char **)nowhere) == -1 && errno == EFAULT);
    raise(SIGUSR1);
    join(start(work_in_thread, NULL));
}
