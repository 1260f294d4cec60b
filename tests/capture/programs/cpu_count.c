/* Prints the number of CPUs, as each way of asking tells it. */
#include "hazard.h"

#include <omp.h>
#include <sys/sysinfo.h>

int main(void) {
    cpu_set_t process, thread;
    CHECK(sched_getaffinity(0, sizeof process, &process) == 0);
    CHECK(pthread_getaffinity_np(pthread_self(), sizeof thread, &thread) == 0);
    printf("sched_getaffinity %d\n", CPU_COUNT(&process));
    printf("pthread_getaffinity_np %d\n", CPU_COUNT(&thread));
    printf("_SC_NPROCESSORS_ONLN %ld\n", sysconf(_SC_NPROCESSORS_ONLN));
    printf("_SC_NPROCESSORS_CONF %ld\n", sysconf(_SC_NPROCESSORS_CONF));
    printf("get_nprocs %d\n", get_nprocs());
    printf("omp_get_num_procs %d\n", omp_get_num_procs());
}
