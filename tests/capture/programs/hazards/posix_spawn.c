/* posix_spawn runs its child on another stack, and hears of failure through shared memory. */
#include "../hazard.h"

#include <spawn.h>

int main(int argc, char **argv) {
    work();
    if (argc > 1) return 5;
    pid_t child;
    char *arguments[] = {argv[0], "again", NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, 0, "/dev/null", O_RDONLY, 0);
    CHECK(posix_spawn(&child, "/nonexistent", NULL, NULL, arguments, environ) == ENOENT);
    for (int i = 0; i < 3; i++) {
        CHECK(posix_spawn(&child, argv[0], &actions, NULL, arguments, environ) == 0);
        CHECK(status_of(child) == 5);
    }
    work();
}
