/* Prints all that a process inherits. */
#include "hazard.h"

#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/stat.h>

int main(int argc, char **argv) {
    for (int i = 0; i < argc; i++) printf("argument [%s]\n", argv[i]);
    for (char **entry = environ; *entry; entry++) printf("environment [%s]\n", *entry);
    printf("executable %s\n", realpath("/proc/self/exe", NULL));
    printf("directory %s\numask %o\n", getcwd(NULL, 0), umask(0));
    printf("page size %lu\n", getauxval(AT_PAGESZ));
    for (int number = 1; number < 32; number++) {
        struct sigaction action;
        sigaction(number, NULL, &action);
        printf("signal %d: %p %d\n", number, action.sa_handler, blocked(number));
    }
    for (int resource = 0; resource < RLIM_NLIMITS; resource++) {
        struct rlimit limit;
        getrlimit(resource, &limit);
        printf("limit %d: %lu\n", resource, limit.rlim_cur);
    }
    for (int descriptor = 0; descriptor < 256; descriptor++)
        if (fcntl(descriptor, F_GETFD) >= 0) printf("descriptor %d\n", descriptor);
    for (int byte; (byte = getchar()) != EOF;) putchar(byte);
    work();
}
