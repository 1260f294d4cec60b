/* Two threads chase through one thread-local array by fs, and through another by a pointer. */
#include <pthread.h>
#include <time.h>

enum { SLOTS = 1 << 15 };
__thread long direct[SLOTS], passed[SLOTS];

static int goes_on(double seconds)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec + time.tv_nsec / 1e9 < seconds;
}

__attribute__((noipa)) static long chase(long *slots, long at)
{
    for (int step = 0; step < 20000; step++)
        at = slots[at];
    return at;
}

static void *work(void *unused)
{
    long at = 0;
    for (long slot = 0; slot < SLOTS; slot++)
        direct[slot] = passed[slot] = (slot * 40501 + 12345) % SLOTS;
    while (goes_on(0.2))
        for (int step = 0; step < 20000; step++)
            at = direct[at];
    while (goes_on(0.6))
        at = chase(passed, at);
    return (char *)unused + at;
}

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, work, NULL);
    work(NULL);
    return pthread_join(thread, NULL);
}
