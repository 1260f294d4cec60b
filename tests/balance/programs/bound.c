/* Touches two arrays on node 0, binds one there, and then reads both from CPU 4. */
#define _GNU_SOURCE
#include <linux/mempolicy.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SIZE = 256 << 10 };

volatile char bound[SIZE] __attribute__((aligned(4096))), loose[SIZE] __attribute__((aligned(4096)));

int main(void)
{
    syscall(SYS_mbind, bound, SIZE, MPOL_BIND, &(long){1}, 2, 0);
    for (int i = 0; i < SIZE; i += 64)
        bound[i] = loose[i] = 0;
    cpu_set_t cpus = {{1 << 4}};
    sched_setaffinity(0, sizeof cpus, &cpus);
    int sum = 0;
    for (int sweep = 0; sweep < 60; sweep++)
        for (int i = 0; i < SIZE; i += 64)
            sum += bound[i] + loose[i];
    return sum;
}
