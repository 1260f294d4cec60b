/* Prints its number and waits for SIGUSR1. Then it goes to CPU 3, lets itself run on CPU 1 too,
 * and reads an array until it is killed. */
#define _GNU_SOURCE
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum { WORDS = 1 << 19, STEP = 7919 * 8, PATIENCE = 150 };

static volatile long array[WORDS];

int main(void)
{
    sigset_t go;
    sigemptyset(&go);
    sigaddset(&go, SIGUSR1);
    sigprocmask(SIG_BLOCK, &go, 0);
    dprintf(1, "%d\n", getpid());
    sigwait(&go, &(int){0});
    alarm(PATIENCE);
    cpu_set_t cpus = {};
    for (int cpu = 3; cpu > 0; cpu -= 2) {
        CPU_SET(cpu, &cpus);
        sched_setaffinity(0, sizeof cpus, &cpus);
    }
    for (long i = 0; i < WORDS; i += 8)
        array[i] = (i + STEP) % WORDS;
    for (long i = 0;;)
        i = array[i];
}
