/* Mistaken questions about CPUs fail on a simulated machine as on a real one. */
#include "../hazard.h"

int main(void) {
    cpu_set_t cpus, *nowhere = (cpu_set_t *)map(PAGE, PROT_NONE);
    CHECK(sched_getaffinity(getppid(), sizeof cpus, &cpus) == 0);
    CHECK(sched_getaffinity(-1, sizeof cpus, &cpus) && errno == ESRCH);
    CHECK(sched_setaffinity(-1, sizeof cpus, &cpus) && errno == ESRCH);
    CHECK(sched_getaffinity(0, sizeof cpus, nowhere) && errno == EFAULT);
    work();
}
