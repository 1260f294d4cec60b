/* The program closes or replaces every descriptor, then runs new code, threads and programs. */
#include "../hazard.h"

#include <sys/syscall.h>

int main(int argc, char **argv) {
    work();
    if (argc > 1) return 0;
    CHECK(open("/dev/null", O_RDONLY) == 3);
    for (int descriptor = 4; descriptor < 1024; descriptor++) dup2(3, descriptor);
    for (int descriptor = 3; descriptor < 1024; descriptor++) close(descriptor);
    syscall(SYS_close_range, 3, ~0u, 0);
    CHECK(dlopen("libm.so.6", RTLD_NOW));
    join(start(work_in_thread, NULL));
    pid_t child = fork();
    if (child == 0) execl(argv[0], argv[0], "again", NULL);
    CHECK(status_of(child) == 0);
    CHECK(open("/dev/null", O_RDONLY) == 3);

    expect("witness", 0, STORES);
    for (int descriptor = 0; descriptor <= 3; descriptor++) close(descriptor);
    store_to_witness();
}
