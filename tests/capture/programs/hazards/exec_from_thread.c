/* An exec in a second thread ends the first, whose accesses so far still count. */
#include "../hazard.h"

static void *replace(void *path) {
    work();
    execl(path, path, "again", NULL);
    abort();
}

int main(int argc, char **argv) {
    work();
    if (argc == 1) join(start(replace, argv[0]));
}
