/* Children are killed while their code is being translated. That must not harm the next child. */
#include "../hazard.h"

/* Each jump ends a run of translation, so a child is usually waiting for one. */
void far_and_wide(void);
ASSEMBLY(far_and_wide, ".rept 3000\njmp 1f\nud2\n1:\n.endr\nret");

int main(void) {
    for (int i = 0; i < 8; i++) {
        pid_t child = fork();
        if (!child) far_and_wide(), pause();
        usleep(10000);
        CHECK(kill(child, SIGKILL) == 0 && status_of(child) == 128 + SIGKILL);
        usleep(10000);
    }
    pid_t last = fork();
    if (!last) far_and_wide(), work(), _exit(0);
    CHECK(status_of(last) == 0);
}
