/* The profiler follows an exec that passes on no environment, and adds none that shows. */
#include "../hazard.h"

int main(int argc, char **argv) {
    work();
    if (argc == 1) execle(argv[0], argv[0], "2", NULL, (char *[]){NULL});
    CHECK(environ[0] == NULL);
    if (argc == 2) execle(argv[0], argv[0], "2", "3", NULL, (char **)NULL);
    CHECK(argc == 3);
}
