/* Prints where its array is, and reads it until its input ends: in order, or with -DCHASE by links. */
#include <poll.h>
#include <stdio.h>

enum { COUNT = 4 << 20 };

static long array[COUNT];

int main(void)
{
    for (long i = 0; i < COUNT; i++)
        array[i] = (i + 7919 * 8) % COUNT;
    printf("%lu %lu\n", (unsigned long)array, sizeof array);
    fflush(stdout);
    long sum = 0;
    while (!poll(&(struct pollfd){0, POLLIN}, 1, 0))
        for (long i = 0; i < COUNT; i += 8)
#ifdef CHASE
            sum = array[sum];
#else
            sum += array[i];
#endif
    return sum == 1;
}
