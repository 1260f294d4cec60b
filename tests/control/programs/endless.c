/* Stays in one loop of one function, which calls nothing, until its alarm. */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

volatile long early;
static volatile sig_atomic_t is_over;

static void end(int signal) { is_over = signal; }

static __attribute__((noinline)) void spin(volatile long *local, volatile long *block)
{
    while (!is_over)
        ++*local, ++*block;
}

long *counter;

int main(void)
{
    long tally[64] = {0};
    early = 1;
    counter = calloc(4096, 8);
    signal(SIGALRM, end);
    alarm(1);
    spin(tally, counter);
}
