/* Children and grandchildren run old and new code, and inherit none of their parents' accesses. */
#include "../hazard.h"

static void branch(int depth) {
    work();
    if (depth == 0) return;
    pid_t children[2];
    for (int i = 0; i < 2; i++) {
        if ((children[i] = fork()) == 0) {
            CHECK(strtod("1.5", NULL) == 1.5);
            branch(depth - 1);
            _exit(10 + i);
        }
    }
    for (int i = 0; i < 2; i++) CHECK(status_of(children[i]) == 10 + i);
    work();
}

int main(void) {
    branch(2);
    CHECK(wait(NULL) == -1 && errno == ECHILD);
}
