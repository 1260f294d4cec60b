/* Prints its number and waits for SIGUSR1. Then one unbound thread reads an array for ever. */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum { WORDS = 1 << 19, STEP = 7919 * 8 };

static volatile long array[WORDS];

int main(void)
{
    sigset_t go;
    sigemptyset(&go);
    sigaddset(&go, SIGUSR1);
    sigprocmask(SIG_BLOCK, &go, 0);
    dprintf(1, "%d\n", getpid());
    sigwait(&go, &(int){0});
    for (long i = 0; i < WORDS; i += 8)
        array[i] = (i + STEP) % WORDS;
    for (long i = 0;;)
        i = array[i];
}
